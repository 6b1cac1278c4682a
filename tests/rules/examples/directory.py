from protocol_logs import CONTROLLER, kerberos, log, operations
from traffic import HOUR, every, flows, hosts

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
    "tickets asked for as a list of accounts": (
        "ACCOUNT_ROASTING",
        "medium",
        lambda: kerberos(
            every(0.1, 20),
            "AS",
            client=[f"user{n}/CORP" for n in range(20)],
            success=False,
            error_msg="KDC_ERR_PREAUTH_REQUIRED",
        ),
    ),
    "weak tickets of accounts that need no password": (
        "ACCOUNT_ROASTING",
        "high",
        lambda: kerberos(
            every(0.1, 4), "AS", client=[f"user{n}/CORP" for n in range(4)], cipher="rc4-hmac"
        ),
    ),
    "hundreds of Netlogon handshakes": (
        "NETLOGON",
        "high",
        lambda: operations(every(0.05, 90), "NetrServerAuthenticate3", dst=CONTROLLER),
    ),
    "a controller is made to log on": (
        "COERCION",
        "medium",
        lambda: [operations([HOUR], "EfsRpcOpenFileRaw", dst=CONTROLLER), kerberos([HOUR - 9])],
    ),
    "the same, where the sensor cannot name the call": (
        "COERCION",
        "medium",
        lambda: [
            call := flows([HOUR], dst=CONTROLLER, port=445),
            log(
                "dce_rpc",
                call,
                named_pipe="lsarpc",
                endpoint="unknown-c681d488-d850-11d0-8c52-00c04fd90f7e",
                operation="unknown-0",
            ),
            kerberos([HOUR - 9]),
        ],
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
    "the morning's logons at a terminal server": (
        "ACCOUNT_ROASTING",
        lambda: [
            kerberos(
                every(20, 30),
                "AS",
                client=(users := [f"user{n}/CORP" for n in range(30)]),
                success=False,
                error_msg="KDC_ERR_PREAUTH_REQUIRED",
            ),
            kerberos(every(20, 30) + 1, "AS", client=users, cipher="aes256-cts-hmac-sha1-96"),
        ],
    ),
    "a machine whose password is stale": (
        "NETLOGON",
        lambda: operations(every(60, 40, jitter=0.9), "NetrServerAuthenticate3", dst=CONTROLLER),
    ),
    "a client watches its print queue": (
        "COERCION",
        lambda: operations(
            [HOUR], "RpcRemoteFindFirstPrinterChangeNotificationEx", dst="10.0.0.10"
        ),
    ),
}
