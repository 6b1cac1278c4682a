"""The packets and bytes of each direction, from the elements that each maker uses for them."""

import numpy as np
from numpy.typing import NDArray

from flowvane.capture.netflow import elements
from flowvane.capture.netflow.templates import Fields
from flowvane.protocols import TCP

Counts = NDArray[np.uint64]

_TCP_HEADERS, _OTHER_HEADERS = 52, 28
#: Below this mean payload, headers are over a tenth of the traffic.
_SMALL_PAYLOAD = 500
#: A TCP connection that carries data takes at least this many packets each way.
_FEWEST_SEGMENTS = 4


def counts(records: Fields) -> dict[str, Counts | None]:
    """`src_packets`, `src_bytes`, `dst_packets` and `dst_bytes`; None where they are not given."""
    packets, size = records.number(*elements.PACKETS), records.number(*elements.BYTES)
    packets_back = records.number(*elements.REVERSE_PACKETS)
    size_back = records.number(*elements.REVERSE_BYTES)
    if records.first_of(*elements.BYTES) == elements.INITIATOR_PAYLOAD:
        size, size_back = _with_headers(records, [packets, packets_back], [size, size_back])
    elif size_back is None and (out := records.number(elements.OUT_BYTES)) is not None:
        # FortiGate, and IPFIX as it is specified, count the same packets again as they leave.
        is_reply = out != size
        size_back, packets_out = out * is_reply, records.number(elements.OUT_PACKETS)
        packets_back = None if packets_out is None else packets_out * is_reply
    return {
        "src_packets": packets,
        "src_bytes": size,
        "dst_packets": packets_back,
        "dst_bytes": size_back,
    }


def are_totals(records: Fields) -> NDArray[np.bool_]:
    """Whether each record counts from the start of its flow, and not from the record before."""
    if (events := records.number(*elements.FIREWALL_EVENT)) is not None:
        return np.equal(events, elements.DELETED)
    return np.full(len(records), records.first_of(*elements.BYTES) == elements.TOTAL_BYTES)


def _with_headers(
    records: Fields, packets: list[Counts | None], payloads: list[Counts | None]
) -> list[Counts | None]:
    """A firewall counts payload, and a small payload alone would pass for empty packets.

    Their headers can only be estimated, so flows of large packets keep the firewall's own figures.
    """
    is_tcp = np.asarray(records.number(elements.PROTOCOL) == TCP)
    payload = sum(each for each in payloads if each is not None)
    fewest = np.where(is_tcp, _FEWEST_SEGMENTS, 1).astype(np.uint64)
    guessed = [
        fewest * np.where(is_tcp, payload > 0, own is not None and own > 0) if n is None else n
        for n, own in zip(packets, payloads, strict=True)
    ]
    is_small = payload < _SMALL_PAYLOAD * sum(guessed)
    headers = (np.where(is_tcp, _TCP_HEADERS, _OTHER_HEADERS) * is_small).astype(np.uint64)
    return [
        None if own is None else own + headers * n for n, own in zip(guessed, payloads, strict=True)
    ]
