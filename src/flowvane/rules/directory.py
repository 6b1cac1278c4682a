"""Attacks on a Windows domain's accounts: listing them, guessing them and stealing their keys."""

from functools import partial

from polars import col

from flowvane.features.scopes import REVERSED
from flowvane.features.summaries import SECOND
from flowvane.rules.base import CHANNEL, INBOUND, SOURCE, Rule, Sign
from flowvane.rules.roles import FROM_A_SERVER, ROUTINE, TO_A_CONTROLLER, TO_A_WORKSTATION
from flowvane.rules.thresholds import threshold

_ACCOUNTS = threshold("spray_accounts", 5, "Accounts refused to one host that make a spray")
_REFUSALS = threshold("refused_logons", 20, "Logons refused to one host in an hour")
_TICKETS = threshold("roast_tickets", 3, "Weak service tickets fetched together that make a roast")
_LISTED = threshold("enumerated_hosts", 3, "Hosts asked for their shares or sessions in a day")
_HANDSHAKES = threshold("netlogon_attempts", 30, "Netlogon authentications in one burst")

_steals = partial(
    Rule, kind="credential_theft", family="credentials", subject=SOURCE, signature=CHANNEL
)

REPLICATION = _steals(
    topics=("replication",),
    when=~col("host_controls"),
    base=78,
    summary="{who} copied password hashes from the directory on {whom}",
    observation="{source} called {detail}, which only domain controllers need, "
    "and nothing shows that it is one.",
    # Tools that synchronise the directory with a cloud do so every few minutes.
    signs=(ROUTINE._replace(points=-44),),
    technique="T1003.006",
    stage="theft",
)

SECRETS = _steals(
    topics=("secrets",),
    when=col("flows") > 0,
    base=60,
    summary="{who} took stored credentials from {whom}",
    observation="{source} used {detail} on {destination}, a way to read password hashes.",
    signs=(ROUTINE,),
    technique="T1003",
    stage="theft",
)

_AT_ONCE = col("last") - col("first") <= 30 * SECOND * col("flows")
_WEAK = (col("notable") >= _TICKETS) & (col("variety") >= _TICKETS)

ROASTING = _steals(
    topics=("ticket",),
    when=_AT_ONCE & (_WEAK | ((col("flows") >= 5 * _TICKETS) & (col("variety") >= 5 * _TICKETS))),
    base=42,
    summary="{who} collected service tickets from {whom}, whose passwords can be cracked offline",
    observation="{source} asked for tickets to {variety:#different service}, such as {detail}.",
    signs=(
        Sign(20, _WEAK, "{notable:n} came with RC4 or DES, which are far quicker to crack."),
        ROUTINE,
    ),
    technique="T1558.003",
    stage="spread",
)

_BURST = col("last") - col("first") <= 5 * SECOND * col("flows")
#: A real logon is first told to prove its password and then succeeds, so half its requests fail.
_NEVER_LOGS_ON = (
    (col("variety") >= 2 * _ACCOUNTS)
    & (col("failed") >= 2 * _ACCOUNTS)
    & (col("failed") >= 0.7 * col("flows"))
)

ACCOUNT_ROASTING = _steals(
    topics=("logon",),
    when=(_NEVER_LOGS_ON & _AT_ONCE) | (_WEAK & _BURST & ~FROM_A_SERVER),
    base=44,
    summary="{who} asked {whom} for the tickets of many accounts at once",
    observation="{source} asked for tickets as {variety:#different account}, which shows those "
    "that exist and those that need no password to ask.",
    signs=(
        Sign(16, col("notable") > 0, "{notable:n} came with RC4 or DES, to be cracked offline."),
    ),
    technique="T1558.004",
    stage="spread",
)

#: Zerologon guesses a credential that is right once in 256 tries. A real machine needs one try.
NETLOGON = _steals(
    topics=("netlogon",),
    when=(col("flows") >= _HANDSHAKES) & _BURST,
    base=72,
    summary="{who} tried to force a Netlogon session with {whom}, as Zerologon does",
    observation="{source} called {detail} {flows:#time} in quick succession.",
    signs=(ROUTINE._replace(points=-44),),
    technique="T1210",
    stage="spread",
)

COERCION = _steals(
    topics=("coercion",),
    when=col("flows") > 0,
    base=26,
    summary="{who} asked {whom} to log on to a machine of its choice",
    observation="{source} called {detail}, which makes {destination} present its own credentials.",
    signs=(
        Sign(6, col("notable") > 0, "Ordinary clients seldom make this call."),
        TO_A_CONTROLLER._replace(points=10),
        Sign(10, REVERSED, "{destination} did connect to it that day."),
        ROUTINE,
    ),
    technique="T1187",
    stage="spread",
)

_SPRAYS = (col("variety") >= _ACCOUNTS) & (col("flows") >= _ACCOUNTS)

REFUSALS = Rule(
    kind="password_guessing",
    family="guessing",
    topics=("refusal",),
    subject=SOURCE,
    signature=("src_ip", "dst_ip", "port"),
    when=~INBOUND & (_SPRAYS | (col("flows") >= _REFUSALS)),
    base=44,
    summary="{who} was refused {total_flows:#logon} by {whom}",
    observation="{source} tried {variety:#account} in {channel_lasted:span}: {detail}.",
    signs=(
        Sign(18, _SPRAYS, "A few guesses on each of many accounts avoid locking any of them."),
        Sign(-22, FROM_A_SERVER, "Less worrying: a server passes on its users' mistakes."),
        ROUTINE._replace(when=ROUTINE.when & ~_SPRAYS),
    ),
    technique="T1110.003",
    stage="spread",
)

ENUMERATION = Rule(
    kind="enumeration",
    family="enumeration",
    topics=("enumeration",),
    subject=SOURCE,
    signature=SOURCE,
    when=~INBOUND & ((col("census_hosts") >= _LISTED) | (col("notable") > 0)),
    base=32,
    summary="{who} listed the shares, sessions or accounts of {whom}",
    observation="{source} called {detail} on {census_hosts:#host} in one day.",
    signs=(
        Sign(10, col("notable") > 0, "It asked who has an account or is logged on."),
        Sign(
            10,
            (col("census_hosts") >= _LISTED) & TO_A_WORKSTATION,
            "It asked workstations, where a user has nothing to browse.",
        ),
        Sign(10, col("census_hosts") >= 4 * _LISTED, "That is more than a person would open."),
        Sign(-18, FROM_A_SERVER, "Less worrying: servers take inventories."),
        ROUTINE,
    ),
    technique="T1087",
    stage="discovery",
)
