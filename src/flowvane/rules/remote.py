"""Running code on another Windows machine: services, tasks, WMI, WinRM and exploits of SMB."""

from functools import partial

from polars import col

from flowvane.features.scopes import FRUITLESS
from flowvane.features.summaries import SECOND
from flowvane.rules.base import (
    CHANNEL,
    DAY,
    HISTORY,
    INTERNAL,
    POPULAR,
    SOURCE,
    Rule,
    Sign,
)
from flowvane.rules.roles import FROM_A_SERVER, ROUTINE, TO_A_CONTROLLER, TO_A_WORKSTATION
from flowvane.rules.thresholds import threshold

_SESSIONS = threshold("smb_burst_sessions", 12, "SMB sessions with one host within two minutes")

_SIGNS = (
    TO_A_CONTROLLER,
    Sign(8, HISTORY >= DAY, "It had been active for {history:span} without doing so."),
    Sign(
        -18,
        FROM_A_SERVER & (HISTORY < DAY),
        "Less worrying: the source is a server, and management servers do this.",
    ),
    ROUTINE,
)

# One family with `internal_spread`: however a host moves on, that is one incident.
_executes = partial(
    Rule,
    kind="remote_execution",
    family="spread",
    subject=SOURCE,
    signature=CHANNEL,
    stage="spread",
)
# Across the edge of the network these are worse still, so any direction counts.
_ALWAYS = col("flows") > 0

SERVICE = _executes(
    topics=("service",),
    when=_ALWAYS,
    base=62,
    summary="{who} installed a service on {whom}",
    observation="{source} called {detail} on {destination}, which runs any program as SYSTEM.",
    signs=_SIGNS,
    technique="T1569.002",
)

TASK = _executes(
    topics=("task",),
    when=_ALWAYS,
    base=58,
    summary="{who} scheduled a task on {whom}",
    observation="{source} called {detail} on {destination}, which runs any program there.",
    signs=_SIGNS,
    technique="T1053.005",
)

#: Monitors and certificate enrolment create objects too, but they run on or towards servers.
WMI = _executes(
    topics=("execution",),
    when=(col("notable") > 0) | ~FROM_A_SERVER,
    base=30,
    summary="{who} ran commands on {whom} through WMI or DCOM",
    observation="{source} called {detail} on {destination}.",
    signs=(
        Sign(26, col("notable") > 0, "That is how a process is started remotely."),
        Sign(12, TO_A_WORKSTATION & ~FROM_A_SERVER, "Both machines are workstations."),
        *_SIGNS,
    ),
    technique="T1047",
)

PLANTING = _executes(
    topics=("planting",),
    when=_ALWAYS,
    base=26,
    summary="{who} put a program on {whom} over SMB",
    observation="{source} wrote or opened {detail} on {destination}.",
    signs=(
        Sign(24, col("notable") > 0, "{agent} is an administrative share."),
        Sign(14, TO_A_WORKSTATION & (col("notable") == 0), "The target is no file server."),
        *_SIGNS,
    ),
    technique="T1021.002",
)

WINRM = _executes(
    when=INTERNAL
    & col("port").is_in([5985, 5986])
    & ~FRUITLESS
    & ~FROM_A_SERVER
    # Workstations forward their event logs to a collector over the same port.
    & ~POPULAR
    & ~col("detail").str.contains("(?i)subscription").fill_null(False),
    base=44,
    summary="{who} opened a remote shell on {whom} through WinRM",
    observation="{source} is a workstation, and opened {channel_attempts:#WinRM session} "
    "with {destination}.",
    signs=(
        Sign(8, col("sweep_channels") >= 3, "It did so with {sweep_channels:#host} in one day."),
        *_SIGNS,
    ),
    technique="T1021.006",
)

#: Windows keeps one session with a server. An exploit needs many, to shape the server's memory.
SMB_BURST = _executes(
    kind="internal_spread",
    when=INTERNAL
    & (col("port") == 445)
    & (col("flows") - col("empty") >= _SESSIONS)
    & (col("last") - col("first") <= 10 * SECOND * col("attempts"))
    & (col("steadiness") < 0.8)
    & (col("channel_hours") <= 2)
    & TO_A_WORKSTATION,
    base=42,
    summary="{who} opened a burst of SMB sessions with {whom}, as an exploit does",
    observation="{source} opened {attempts:#session} with the workstation {destination} "
    "in {burst:span}, and sent {sent:size}.",
    signs=(
        Sign(14, col("spread_channels") >= 3, "It reached {spread_channels:#new host} that day."),
    ),
    facts={"burst": (col("last") - col("first")) / SECOND},
    compare=("attempts",),
    technique="T1210",
)
