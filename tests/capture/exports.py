"""NetFlow and IPFIX messages, built byte by byte for the tests."""

import struct

from capture.wires import CLIENT, EPOCH, SERVER, packed

VARIABLE = 0xFFFF
UPTIME = 100_000

#: Element: (size, value). An element may be a pair of enterprise and number.
FLOW = {
    8: (4, packed(CLIENT)), 12: (4, packed(SERVER)), 7: (2, 40000), 11: (2, 80), 4: (1, 6),
    6: (1, 2), 2: (4, 3), 1: (8, 180),
}  # fmt: skip


def a_set(number, body):
    return struct.pack("!HH", number, 4 + len(body)) + body


def specifiers(fields):
    return b"".join(
        struct.pack("!HHI", 0x8000 | element[1], size, element[0])
        if isinstance(element, tuple)
        else struct.pack("!HH", element, size)
        for element, (size, _) in fields.items()
    )


def template(version, fields, number=256):
    return a_set(
        0 if version == 9 else 2, struct.pack("!HH", number, len(fields)) + specifiers(fields)
    )


def options_template(version, fields, number=300):
    """The first field is the scope."""
    if version == 9:
        return a_set(
            1, struct.pack("!3H", number, 4, 4 * len(fields) - 4) + specifiers(fields) + bytes(2)
        )
    return a_set(3, struct.pack("!3H", number, len(fields), 1) + specifiers(fields))


def value(size, content):
    if size != VARIABLE:
        return content if isinstance(content, bytes) else content.to_bytes(size)
    return (
        bytes([len(content)]) if len(content) < 255 else b"\xff" + len(content).to_bytes(2)
    ) + content


def data(*records, number=256):
    body = b"".join(value(*field) for record in records for field in record.values())
    return a_set(number, body + bytes(-len(body) % 4))


def message(version, *sets, domain=0, uptime=UPTIME, sequence=0):
    body = b"".join(sets)
    if version == 9:
        return struct.pack("!HH4I", 9, len(sets), uptime, EPOCH, sequence, domain) + body
    return struct.pack("!HH3I", 10, 16 + len(body), EPOCH, sequence, domain) + body


def whole(version, *records, **header):
    """A message with its own template."""
    return message(version, template(version, records[0]), data(*records), **header)


def v5(ports, sampling=0, sequence=0):
    """One SYN, two seconds ago, to each port."""
    header = struct.pack("!HH4I2xH", 5, len(ports), UPTIME, EPOCH, 500_000_000, sequence, sampling)
    counts = struct.pack("!8x4I", 1, 40, UPTIME - 2000, UPTIME - 1500)
    ends = packed(CLIENT) + packed(SERVER)
    return header + b"".join(ends + counts + struct.pack("!HHxBB9x", 40000, p, 2, 6) for p in ports)
