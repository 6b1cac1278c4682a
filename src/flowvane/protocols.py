"""IP protocol numbers and their names."""

import polars as pl

ICMP, TCP, UDP, ICMP6, SCTP = 1, 6, 17, 58, 132

#: As in Zeek, ICMP is `icmp` over both IP versions.
NAMES = {
    ICMP: "icmp", 2: "igmp", 4: "ipip", TCP: "tcp", UDP: "udp", 33: "dccp", 41: "ipv6", 46: "rsvp",
    47: "gre", 50: "esp", 51: "ah", ICMP6: "icmp", 88: "eigrp", 89: "ospf", 103: "pim", 112: "vrrp",
    115: "l2tp", SCTP: "sctp",
}  # fmt: skip

#: The keyword of each number from 0 up, as in IANA's registry and Suricata. A dash stands for none.
_KEYWORDS = """
    hopopt icmp igmp ggp ipv4 st tcp cbt egp igp bbn-rcc-mon nvp-ii pup argus emcon xnet chaos udp
    mux dcn-meas hmp prm xns-idp trunk-1 trunk-2 leaf-1 leaf-2 rdp irtp iso-tp4 netblt mfe-nsp
    merit-inp dccp 3pc idpr xtp ddp idpr-cmtp tp++ il ipv6 sdrp ipv6-route ipv6-frag idrp rsvp gre
    dsr bna esp ah i-nlsp swipe narp mobile tlsp skip ipv6-icmp ipv6-nonxt ipv6-opts - cftp -
    sat-expak kryptolan rvd ippc - sat-mon visa ipcu cpnx cphb wsn pvp br-sat-mon sun-nd wb-mon
    wb-expak iso-ip vmtp secure-vmtp vines ttp nsfnet-igp dgp tcf eigrp ospfigp sprite-rpc larp mtp
    ax.25 os micp scc-sp etherip encap - gmtp ifmp pnni pim aris scps qnx a/n ipcomp snp
    compaq-peer ipx-in-ip vrrp pgm - l2tp ddx iatp stp srp uti smp sm ptp is-is fire crtp crudp
    sscopmce iplt sps pipe sctp fc rsvp-e2e-ignore mobility udplite mpls-in-ip manet hip shim6 wesp
    rohc ethernet
""".split()  # noqa: SIM905

_NUMBERS = (
    {name: number for number, name in enumerate(_KEYWORDS) if name != "-"}
    | {name: number for number, name in reversed(NAMES.items())}
    | {"icmp6": ICMP6, "icmpv6": ICMP6, "ip-in-ip": 4, "ipencap": 4, "carp": 112}
)


def number(text: str) -> int:
    """The protocol that a name or a number stands for. Raises ValueError if there is none.

    >>> number("TCP"), number("IPv6-ICMP"), number("47")
    (6, 58, 47)
    """
    word = text.lower().removesuffix(".0")
    found = _NUMBERS[word] if word in _NUMBERS else int(word)
    if not 0 <= found <= 255:
        raise ValueError(text)
    return found


def name(number: int) -> str:
    """
    >>> name(6), name(253)
    ('tcp', '253')
    """
    return NAMES.get(number, str(number))


def keyword(number: int) -> str:
    """The name in IANA's registry, or else the number.

    >>> keyword(58), keyword(253)
    ('ipv6-icmp', '253')
    """
    return (
        _KEYWORDS[number] if number < len(_KEYWORDS) and _KEYWORDS[number] != "-" else str(number)
    )


def names(numbers: pl.Expr) -> pl.Expr:
    """`name`, for a column."""
    return numbers.replace_strict({n: name(n) for n in range(256)}, return_dtype=pl.String)
