from protocol_logs import CONTROLLER, kerberos, log, operations
from traffic import HOUR, every, flows, hosts


def opened(share, name):
    session = flows([HOUR], dst="10.8.0.6", port=445)
    return [session, log("smb_files", session, action="SMB::FILE_OPEN", path=share, name=name)]


ATTACKS = {
    "a new service": ("SERVICE", "high", lambda: operations([HOUR], "CreateServiceW")),
    "a new task": ("TASK", "medium", lambda: operations([HOUR], "SchRpcRegisterTask")),
    "a process started through WMI": ("WMI", "medium", lambda: operations([HOUR], "ExecMethod")),
    "a program on an administrative share": (
        "PLANTING",
        "medium",
        lambda: opened(r"\\desk6\ADMIN$", "helper.exe"),
    ),
    "a shell from one workstation to another": (
        "WINRM",
        "medium",
        lambda: flows(every(2, 3), dst="10.8.0.6", port=5985),
    ),
    "an exploit of SMB": (
        "SMB_BURST",
        "medium",
        lambda: flows(
            every(0.5, 20), dst="10.8.0.6", port=445, sent=[4200, 700] * 9 + [70_000] * 2
        ),
    ),
}

TWINS = {
    "a look at the services": ("SERVICE", lambda: operations([HOUR], "EnumServicesStatusW")),
    "a tool that has always run a task each hour": (
        "TASK",
        lambda: operations(every(HOUR, 10, 0), "SchRpcRun"),
    ),
    "a workstation enrols for a certificate": (
        "WMI",
        lambda: [operations([HOUR], "RemoteCreateInstance", dst=CONTROLLER), kerberos([HOUR])],
    ),
    "a program run from a share of tools": (
        "PLANTING",
        lambda: opened(r"\\files\tools", "setup.exe"),
    ),
    "workstations forward their event logs": (
        "WINRM",
        lambda: flows(every(20, 12), hosts("10.8", 12), "10.0.0.33", 5985),
    ),
    "a shared folder on a workstation": (
        "SMB_BURST",
        lambda: flows(
            every(170, 20, jitter=0.9),
            dst="10.8.0.6",
            port=445,
            sent=[4200, 700] * 9 + [70_000] * 2,
        ),
    ),
}
