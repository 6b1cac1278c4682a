from protocol_logs import CONTROLLER, kerberos, operations
from traffic import HOUR, every, hosts

ATTACKS = {
    "a workstation replicates the directory": (
        "REPLICATION",
        "high",
        lambda: operations([HOUR], "DRSGetNCChanges", dst=CONTROLLER),
    ),
    "a hive of the registry is saved": (
        "SECRETS",
        "high",
        lambda: operations([HOUR], "BaseRegSaveKey"),
    ),
    "weak tickets for many services": (
        "ROASTING",
        "high",
        lambda: kerberos(
            every(0.1, 6), service=[f"sql/db{n}" for n in range(6)], cipher="rc4-hmac"
        ),
    ),
    "one password on many accounts": (
        "REFUSALS",
        "high",
        lambda: kerberos(
            every(1, 10),
            "AS",
            client=[f"user{n}/CORP" for n in range(10)],
            success=False,
            error_msg="KDC_ERR_PREAUTH_FAILED",
        ),
    ),
    "who is logged on where": (
        "ENUMERATION",
        "medium",
        lambda: operations(every(1, 8), "NetrSessionEnum", dst=hosts("10.9", 8)),
    ),
}

TWINS = {
    "one controller replicates from another": (
        "REPLICATION",
        lambda: [operations([HOUR], "DRSGetNCChanges", CONTROLLER, "10.0.0.14"), kerberos([HOUR])],
    ),
    "a value of the registry is read": ("SECRETS", lambda: operations([HOUR], "BaseRegQueryValue")),
    "a logon in an old domain": (
        "ROASTING",
        lambda: kerberos(
            every(0.1, 6), service=[f"cifs/files{n}" for n in range(6)], cipher="rc4-hmac"
        ),
    ),
    "a mistyped password": (
        "REFUSALS",
        lambda: kerberos(every(5, 6), "AS", success=False, error_msg="KDC_ERR_PREAUTH_FAILED"),
    ),
    "a look at one server's shares": (
        "ENUMERATION",
        lambda: operations([HOUR], "NetrShareEnum", dst="10.0.0.10"),
    ),
}
