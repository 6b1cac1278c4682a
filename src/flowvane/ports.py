"""Well-known ports: what each is used for, and how much each looks like a server's."""

import numpy as np
import polars as pl

from flowvane import protocols

WEB = {80: "HTTP", 443: "HTTPS", 8080: "HTTP", 8443: "HTTPS"}
DNS = {53: "DNS", 853: "DNS over TLS"}
#: Chatter that every network has: clocks, leases, discovery, monitoring.
HOUSEKEEPING = {
    67: "DHCP", 68: "DHCP", 123: "NTP", 137: "NetBIOS", 138: "NetBIOS", 161: "SNMP", 162: "SNMP",
    514: "syslog", 546: "DHCPv6", 547: "DHCPv6", 1900: "SSDP", 2055: "NetFlow",
    3702: "WS-Discovery", 4739: "IPFIX", 5351: "NAT-PMP", 5353: "mDNS", 5355: "LLMNR",
    6343: "sFlow", 7680: "Windows update sharing",
}  # fmt: skip
#: Where a person types a password, so that many short sessions mean guessing.
LOGIN = {21: "FTP", 22: "SSH", 23: "Telnet", 3389: "RDP", 5900: "VNC", 5901: "VNC"}
#: What is used to run commands on another machine.
ADMIN = {
    22: "SSH", 23: "Telnet", 135: "RPC", 139: "NetBIOS", 445: "SMB", 3389: "RDP", 5900: "VNC",
    5985: "WinRM", 5986: "WinRM",
}  # fmt: skip
#: Guarded by passwords too, but programs inside a network connect to them all day.
ACCOUNTS = {
    110: "POP3", 143: "IMAP", 445: "SMB", 465: "SMTP", 587: "SMTP", 993: "IMAP", 995: "POP3",
    1433: "SQL Server", 1521: "Oracle", 3306: "MySQL", 5432: "PostgreSQL", 6379: "Redis",
    27017: "MongoDB",
}  # fmt: skip
#: Made to stay connected, or to send keep-alives.
STANDING = {
    179: "BGP", 500: "IKE", 1194: "OpenVPN", 1701: "L2TP", 1723: "PPTP", 1883: "MQTT",
    1935: "RTMP", 3478: "STUN", 3479: "STUN", 3480: "STUN", 3481: "STUN", 3544: "Teredo",
    4500: "IPsec", 5060: "SIP", 5061: "SIP", 5222: "XMPP", 5223: "push messages",
    5228: "push messages", 5671: "AMQP", 5672: "AMQP", 8801: "video calls", 8883: "MQTT",
    19302: "STUN", 51820: "WireGuard",
}  # fmt: skip
OTHER = {
    20: "FTP data", 25: "SMTP", 43: "WHOIS", 88: "Kerberos", 111: "RPC", 389: "LDAP", 554: "RTSP",
    631: "IPP", 636: "LDAP", 873: "rsync", 2049: "NFS", 3128: "web proxy", 3268: "LDAP",
    9100: "printing", 9418: "Git",
}  # fmt: skip

NAMES = OTHER | STANDING | ACCOUNTS | ADMIN | LOGIN | HOUSEKEEPING | DNS | WEB

#: Ports of ordinary software that are not in `NAMES`, on which a feature of stored models depends.
CLUSTER = {6443: "Kubernetes"}
INDUSTRIAL = {
    102: "S7", 502: "Modbus", 2404: "IEC 104", 4840: "OPC UA", 20000: "DNP3", 44818: "EtherNet/IP",
    47808: "BACnet",
}  # fmt: skip
SHARING = {
    **dict.fromkeys([*range(6881, 6890), 6969, 51413], "BitTorrent"), 4001: "IPFS", 4662: "eMule",
    4672: "eMule", 6346: "Gnutella", 8333: "Bitcoin", 18080: "Monero", 22000: "Syncthing",
    22067: "Syncthing", 30303: "Ethereum",
}  # fmt: skip
CONSUMER = {
    **dict.fromkeys(range(27_015, 27_051), "Steam"),
    **dict.fromkeys(range(40_001, 40_048), "Skype"),
    1119: "Battle.net", 3074: "Xbox Live",
    3724: "Battle.net", 4070: "Spotify", 4244: "Viber", 5004: "RTP", 5050: "Yahoo Messenger",
    5190: "AIM", 5242: "Viber", 5938: "TeamViewer", 6568: "AnyDesk", 12350: "Skype",
    1863: "MSN Messenger", 25565: "Minecraft", 32400: "Plex", 33033: "Skype", 41641: "Tailscale",
}  # fmt: skip

TRACEROUTE = range(33434, 33535)

#: NetBIOS names, multicast DNS and LLMNR share their message format with DNS.
LOCAL_NAMES = (137, 5353, 5355)
DNS_PORTS = (53, *LOCAL_NAMES)
#: FTP, SSH, Telnet and rlogin, whose connections may be silent for long.
INTERACTIVE = (21, 22, 23, 513)
#: UDP ports that carry tunnels.
VXLAN, GENEVE, GTP, TEREDO = (4789, 8472), 6081, 2152, 3544

#: Services that answer over UDP. The low ports of DHCP and NetBIOS clients are left out.
UDP_SERVICES = (
    53, 67, 69, 88, 123, 137, 161, 162, 389, 443, 500, 514, 1194, 1812, 1813, 2152, 3389, 3478,
    3544, 4500, 4789, 5060, 5353, 5355, 6081,
)  # fmt: skip
_HIGH_TCP_SERVICES = (
    1080, 1433, 1521, 1883, 2049, 3128, 3306, 3389, 5060, 5222, 5223, 5432, 5900, 5985, 5986, 6379,
    6667, 8000, 8080, 8443, 8888, 9200, 27017,
)  # fmt: skip

FIRST_UNPRIVILEGED, FIRST_EPHEMERAL = 1024, 32_768
EPHEMERAL, FIXED, SERVICE = range(3)
#: Each TCP port's rank. Of two ports, the one of higher rank is more likely the server's.
RANK = np.full(65_536, EPHEMERAL, np.uint8)
RANK[:FIRST_EPHEMERAL] = FIXED
RANK[[*range(FIRST_UNPRIVILEGED), *_HIGH_TCP_SERVICES]] = SERVICE

IS_ICMP = pl.col("proto").is_in([protocols.ICMP, protocols.ICMP6])


def among(*tables: dict[int, str]) -> pl.Expr:
    """Whether a summary's port is in any of these tables."""
    return pl.col("port").is_in([port for table in tables for port in table])


#: Stored models depend on `UNNAMED`, so it cannot change. Rules use `ODD`.
UNNAMED = ~among(NAMES) & (pl.col("port") != 0)
#: Industrial protocols belong inside a network. Across its edge, their ports are as odd as any.
ODD = UNNAMED & ~among(CLUSTER) & ~(among(INDUSTRIAL) & (pl.col("direction") == "internal"))
ROUTINE = among(DNS, HOUSEKEEPING) | IS_ICMP


def describe(proto: int, port: int) -> str:
    """
    >>> describe(6, 443), describe(17, 4000), describe(1, 0)
    ('TCP 443 (HTTPS)', 'UDP 4000', 'ICMP')
    """
    protocol = protocols.NAMES.get(proto, f"protocol {proto}" if proto else "port")
    label = protocol.upper() if proto in protocols.NAMES else protocol
    if not port:
        return label if proto else "an unknown port"
    tcp_only = port != 443 and port in WEB | LOGIN | ADMIN | ACCOUNTS
    named = port in NAMES and not (tcp_only and proto != protocols.TCP)
    return f"{label} {port} ({NAMES[port]})" if named else f"{label} {port}"
