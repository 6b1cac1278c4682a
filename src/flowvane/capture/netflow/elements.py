"""The information elements that are read, by their numbers in IANA's IPFIX registry.

NetFlow v9 uses the same numbers. Where several elements say one thing, the best comes first.
"""

#: RFC 5103 gives each element of a two-way flow's other direction this enterprise number.
REVERSE_ENTERPRISE = 29305
REVERSE = REVERSE_ENTERPRISE << 16

SRC_IPV4, DST_IPV4, SRC_IPV6, DST_IPV6 = 8, 12, 27, 28
SRC_PORT, DST_PORT = (7, 180, 182), (11, 181, 183)
PROTOCOL, TCP_FLAGS = 4, 6
#: Type and code in one number, then each apart.
ICMP4, ICMP6 = (32, 176, 177), (139, 178, 179)

#: Since the last record; from the initiator, as firewalls count; since the flow began.
INITIATOR_PAYLOAD, TOTAL_BYTES = 231, 85
PACKETS, BYTES = (2, 298, 86), (1, INITIATOR_PAYLOAD, TOTAL_BYTES)
REVERSE_PACKETS, REVERSE_BYTES = (REVERSE | 2, 299, REVERSE | 86), (REVERSE | 1, 232, REVERSE | 85)
#: The replies, for some exporters; for others, the same packets as they left.
OUT_BYTES, OUT_PACKETS = 23, 24

#: What a firewall did, and the number that Cisco ASA used for that before it was registered.
FIREWALL_EVENT = (233, 40005)
DELETED, DENIED = 2, 3

#: Each is a flow's start, then its end.
NANOSECONDS, MICROSECONDS, MILLISECONDS, SECONDS = (156, 157), (154, 155), (152, 153), (150, 151)
BEFORE_EXPORT, UPTIME = (158, 159), (22, 21)
BOOT_TIME, DURATION, EVENT_TIME = 160, 161, 323

INGRESS, EGRESS, DIRECTION = 10, 14, 61
#: Version 9 numbers the scopes of its options apart from its elements.
V9_SCOPES = {2: INGRESS}

SAMPLER = (48, 302)
ONE_IN = (34, 50)
TAKEN, PASSED_OVER = 305, 306
SAMPLE_SIZE, POPULATION = 309, 310
