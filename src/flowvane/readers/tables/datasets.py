"""The public data sets that are recognised by their columns, and their attack categories."""

import re
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field

KDD_FEATURES = """
    duration protocol_type service flag src_bytes dst_bytes land wrong_fragment urgent hot
    num_failed_logins logged_in num_compromised root_shell su_attempted num_root num_file_creations
    num_shells num_access_files num_outbound_cmds is_host_login is_guest_login count srv_count
    serror_rate srv_serror_rate rerror_rate srv_rerror_rate same_srv_rate diff_srv_rate
    srv_diff_host_rate dst_host_count dst_host_srv_count dst_host_same_srv_rate
    dst_host_diff_srv_rate dst_host_same_src_port_rate dst_host_srv_diff_host_rate
    dst_host_serror_rate dst_host_srv_serror_rate dst_host_rerror_rate dst_host_srv_rerror_rate
""".split()  # noqa: SIM905

UNSW_RAW_FEATURES = """
    srcip sport dstip dsport proto state dur sbytes dbytes sttl dttl sloss dloss service sload dload
    spkts dpkts swin dwin stcpb dtcpb smeansz dmeansz trans_depth res_bdy_len sjit djit stime ltime
    sintpkt dintpkt tcprtt synack ackdat is_sm_ips_ports ct_state_ttl ct_flw_http_mthd is_ftp_login
    ct_ftp_cmd ct_srv_src ct_srv_dst ct_dst_ltm ct_src_ltm ct_src_dport_ltm ct_dst_sport_ltm
    ct_dst_src_ltm
""".split()  # noqa: SIM905

_KDD_ATTACKS = {
    "dos": "apache2 back land mailbomb neptune pod processtable smurf teardrop udpstorm",
    "probe": "ipsweep mscan nmap portsweep saint satan",
    "u2r": "buffer_overflow httptunnel loadmodule perl ps rootkit sqlattack xterm",
    "r2l": "ftp_write guess_passwd imap multihop named phf sendmail snmpgetattack snmpguess spy "
    "warezclient warezmaster worm xlock xsnoop",
}
_KDD_CATEGORIES = {name: kind for kind, names in _KDD_ATTACKS.items() for name in names.split()}

# The first pattern found in a name decides.
_CIC_CATEGORIES = {
    "infil": "infiltration",
    "web|xss|sql": "web",
    "ddos": "ddos",
    "dos": "dos",
    "patator|brute": "bruteforce",
    "scan": "probe",
    "bot": "botnet",
}


def _kdd_category(name: str) -> str:
    return _KDD_CATEGORIES.get(name, name)


def _cic_category(name: str) -> str:
    return next((kind for sign, kind in _CIC_CATEGORIES.items() if re.search(sign, name)), name)


def _unsw_category(name: str) -> str:
    return "backdoor" if name == "backdoors" else name


@dataclass(frozen=True)
class Dataset:
    """
    Attributes:
        meter: What measured its features.
        marks: Columns that together occur in no other data set.
        categorise: From an attack's name to its category.
        renames: Other spellings of its columns.
        extras: Its own columns that are not features, each with the reason.
    """

    name: str
    meter: str
    marks: tuple[str, ...]
    categorise: Callable[[str], str] = str
    renames: Mapping[str, str] = field(default_factory=dict)
    extras: Mapping[str, str] = field(default_factory=dict)


def _kdd(name: str) -> Dataset:
    return Dataset(
        name,
        "kdd",
        ("dst_host_srv_serror_rate", "num_file_creations", "srv_diff_host_rate"),
        _kdd_category,
        renames={"is_hot_login": "is_host_login"},
        extras=dict.fromkeys(["level", "last_flag", "score"], "difficulty score"),
    )


def _cic(name: str, meter: str, *marks: str) -> Dataset:
    return Dataset(
        name,
        meter,
        ("flow_iat_mean", *marks),
        _cic_category,
        extras={"attempted_category": "gives the label away", "fwd_header_length_1": "repeated"},
    )


NSL_KDD = _kdd("NSL-KDD")
KDD99 = _kdd("KDD Cup 99")
UNSW_NB15 = Dataset(
    "UNSW-NB15",
    "unsw-nb15",
    ("ct_srv_src", "ct_dst_sport_ltm", "is_sm_ips_ports"),
    _unsw_category,
    renames={
        "smeansz": "smean",
        "dmeansz": "dmean",
        "res_bdy_len": "response_body_len",
        "sintpkt": "sinpkt",
        "dintpkt": "dinpkt",
    },
)

_RECOGNISED = (
    NSL_KDD,
    UNSW_NB15,
    _cic("CIC-IDS improved", "cicflowmeter-improved", "total_tcp_flow_time"),
    _cic("CIC-IDS2017", "cicflowmeter-2017", "init_win_bytes_forward"),
    _cic("CSE-CIC-IDS2018", "cicflowmeter-2018", "init_fwd_win_byts"),
    _cic("CICFlowMeter 4", "cicflowmeter-4", "fwd_init_win_bytes"),
    Dataset(
        "NF-v2",
        "nprobe",
        ("l7_proto", "longest_flow_pkt", "num_pkts_up_to_128_bytes"),
        extras={"dataset": "names the source", "dns_query_id": "identifier"},
    ),
)


def recognise(columns: Collection[str]) -> Dataset | None:
    """The data set that has these columns. KDD Cup 99 differs from NSL-KDD only in its labels."""
    return next((known for known in _RECOGNISED if all(m in columns for m in known.marks)), None)


def missing_header(row: Sequence[str]) -> list[str] | None:
    """The column names, if this is a row of a data set that is published without them."""
    cells = [cell.strip() for cell in row]
    while cells and not cells[-1]:  # a separator at the end of the line
        cells.pop()
    words = [cell[:1].isalpha() for cell in cells[:6]]
    if 0 <= len(cells) - len(KDD_FEATURES) <= 2 and words == [0, 1, 1, 1, 0, 0]:
        rest = cells[len(KDD_FEATURES) :]
        if len(rest) == 2:
            return [*KDD_FEATURES, "label", "difficulty"]
        # A lone number above 1 is not a label. It is the difficulty score in a file without labels.
        return KDD_FEATURES + ["difficulty" if _above_one(cell) else "label" for cell in rest]
    if 0 <= len(cells) - len(UNSW_RAW_FEATURES) <= 2 and cells[0].count(".") == 3:
        rest = cells[len(UNSW_RAW_FEATURES) :]
        if len(rest) == 2:
            return [*UNSW_RAW_FEATURES, "attack_cat", "label"]
        return UNSW_RAW_FEATURES + ["label" if cell.isdigit() else "attack_cat" for cell in rest]
    return None


def _above_one(cell: str) -> bool:
    return cell.isdigit() and int(cell) > 1
