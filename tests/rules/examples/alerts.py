from protocol_logs import log
from traffic import DESK, HOUR, OUTSIDER, SERVER, flows


def notice(note, src=DESK, dst="203.0.113.50"):
    session = flows([HOUR], src, dst, 80)
    return [
        session,
        log("notice", session, note=note, msg="seen", actions=[["Notice::ACTION_LOG"]]),
    ]


ATTACKS = {
    "known malware": ("ALERT", "medium", lambda: notice("TeamCymruMalwareHashRegistry::Match")),
    "an exploit that worked": (
        "FROM_OUTSIDE",
        "medium",
        lambda: notice("FTP::Site_Exec_Success", OUTSIDER, SERVER),
    ),
}

TWINS = {
    "an invalid certificate": ("ALERT", lambda: notice("SSL::Invalid_Server_Cert")),
    "an attempt from outside": (
        "FROM_OUTSIDE",
        lambda: notice("HTTP::SQL_Injection_Attacker", OUTSIDER, SERVER),
    ),
}
