"""DNS, TLS and HTTP messages, and connections that carry them, built for the tests."""

import struct

from capture import wires
from capture.wires import CLIENT, SERVER, ethernet, ip, packed, tcp, udp

#: The example in the specification of JA4.
CIPHERS = "1301,1302,1303,c02b,c02f,c02c,c030,cca9,cca8,c013,c014,009c,009d,002f,0035"
EXTENSIONS = "001b,0000,0033,0010,4469,0017,002d,000d,0005,0023,0012,002b,ff01,000b,000a,0015"
SIGNATURES = "0403,0804,0401,0503,0805,0501,0806,0601"
JA4 = "t13d1516h2_8daaf6152771_e5627efa2ab1"


def sized(data, width=2):
    return len(data).to_bytes(width) + data


def codes(text):
    return bytes.fromhex(text.replace(",", ""))


def hello(name=b"www.example.com", alpn=b"h2", extensions=EXTENSIONS, key=1216, record=16_000):
    """A ClientHello whose key is as large as a post-quantum one, in records of this size."""
    contents = {
        "0000": sized(b"\0" + sized(name)),
        "0010": sized(sized(alpn, 1) + sized(b"http/1.1", 1)),
        "000d": sized(codes(SIGNATURES)),
        "002b": sized(codes("7a7a,0304,0303"), 1),
        "0033": bytes(key),
    }
    listed = [
        codes(code) + sized(contents.get(code, b"")) for code in extensions.split(",") if code
    ]
    body = b"\3\3" + bytes(32) + sized(bytes(32), 1) + sized(codes("1a1a," + CIPHERS)) + b"\1\0"
    body += sized(b"\x2a\x2a\0\0" + b"".join(listed)) if listed else b""
    return b"".join(b"\x16\3\1" + sized(part) for part in pieces(b"\1" + sized(body, 3), record))


def query(name="www.example.com", kind=1, number=7, flags=0x0100, answers=()):
    labels = b"".join(sized(label.encode("latin-1"), 1) for label in name.split("."))
    header = struct.pack("!4H4x", number, flags, 1, len(answers))
    records = (
        b"\xc0\x0c" + struct.pack("!HHI", code, 1, 60) + sized(data) for code, data in answers
    )
    return header + labels + struct.pack("!xHH", kind, 1) + b"".join(records)


def reply(name="www.example.com", kind=1, number=7, code=0, addresses=(), others=()):
    found = [(28 if ":" in each else 1, packed(each)) for each in addresses]
    return query(name, kind, number, 0x8180 | code, [*others, *found])


def ask(message, port=53):
    return ethernet(ip(CLIENT, SERVER, 17, udp(40000, port, message)))


def answer(message, port=53):
    return ethernet(ip(SERVER, CLIENT, 17, udp(port, 40000, message)))


def pieces(data, size):
    return [data[at : at + size] for at in range(0, len(data), size)]


def dialogue(*turns, size=1400, port=8081, client_port=40000, first=2**32 - 100):
    """A handshake, then the client's and the server's turns. Sequence numbers wrap early on."""
    ends, seqs = [(CLIENT, client_port), (SERVER, port)], [first, 5000]

    def send(side, flags, payload=b""):
        (src, src_port), (dst, dst_port) = ends[side], ends[1 - side]
        segment = tcp(
            src_port, dst_port, flags, payload, seqs[side] % 2**32, seqs[1 - side] % 2**32
        )
        seqs[side] += len(payload) + ("S" in flags)
        return ethernet(ip(src, dst, 6, segment))

    frames = [send(0, "S"), send(1, "SA"), send(0, "A")]
    for number, turn in enumerate(turns):
        frames += [send(number % 2, "PA", piece) for piece in pieces(turn, size)]
    return frames


def request(uri="/", method="GET", headers="", body=b""):
    head = f"{method} {uri} HTTP/1.1\r\nHost: example.com\r\nuser-agent:  curl/8 \r\n{headers}\r\n"
    return head.encode("latin-1") + body


def response(body=b"", status=200, headers=None):
    headers = f"Content-Length: {len(body)}\r\n" if headers is None else headers
    return f"HTTP/1.1 {status} Fine\r\n{headers}\r\n".encode() + body


def chunked(*chunks):
    body = b"".join(b"%x\r\n%s\r\n" % (len(chunk), chunk) for chunk in (*chunks, b""))
    return response(body, headers="Transfer-Encoding: chunked\r\n")


def events_of(frames, *columns, **layout):
    return wires.events(wires.pcap(frames, **layout))[0].select(columns).rows()
