"""Beacons that hide their rhythm: in jitter, in changes of pace, or inside one connection."""

import polars as pl
from polars import col

from flowvane import ports
from flowvane.rules import reputation
from flowvane.rules.base import LASTED, ODD_PORT, OUTBOUND, OUTBREAK, RARELY_USED, WIDELY_USED, Sign
from flowvane.rules.channels import CARRIES_DATA, KEPT_ALIVE, LIKE_SIZES, POOL, REGULAR, on_channel
from flowvane.rules.thresholds import threshold

_RETURNS = threshold("return_check_ins", 20, "Irregular check-ins that make a constant return")
_POLLS = threshold("poll_requests", 10, "Regular requests in one connection that make a beacon")

#: People come and go, so most of their channel's time is long pauses. A program never leaves.
_CONSTANT = (col("check_ins") >= _RETURNS) & (pl.max_horizontal("evenness", "cadence") >= 0.6)
#: Calls at random times leave a long pause now and then, but it takes dozens to expect one.
_JITTERED = (col("evenness") >= 0.95) & (
    col("check_ins") >= pl.when(reputation.SHADY).then(30).otherwise(60)
)
#: An implant that is told not to sleep asks again as soon as it has its answer.
_RELENTLESS = (
    (col("channel_attempts") >= 300)
    & (col("channel_attempts") >= LASTED / 2)
    & (col("steadiness") >= 0.95)
    & (col("channel_sent") + col("channel_received") < 20_000 * col("channel_flows"))
    & ports.among(ports.WEB)
)

RETURNING = on_channel(
    kind="beacon",
    when=OUTBOUND
    & CARRIES_DATA
    & ~KEPT_ALIVE
    & ~REGULAR
    & ~ports.ROUTINE
    & ~reputation.FAMOUS
    & (LASTED >= 180)
    & (_CONSTANT | _RELENTLESS),
    base=14,
    least=26,
    summary="{who} kept returning to {whom} on {what}",
    observation="{source} made {channel_attempts:#connection} over {channel_lasted:span}, "
    "with no fixed period.",
    signs=(
        LIKE_SIZES._replace(points=10),
        Sign(
            12,
            _JITTERED & (col("cadence") < 0.6),
            "The gaps vary, but are never long, as with a timer that has jitter.",
        ),
        Sign(18, _RELENTLESS, "It asked again at once, {channel_attempts:#time}."),
        Sign(
            14,
            (col("cadence") >= 0.6) & ~_RELENTLESS,
            "It keeps one pace for a while, and then another.",
        ),
        Sign(
            7,
            (col("check_ins") >= 100) & (col("channel_hours") >= 12),
            "It went on through {channel_hours:#hour}, day and night.",
        ),
        ODD_PORT,
        RARELY_USED,
        OUTBREAK,
        WIDELY_USED,
        POOL,
        *reputation.SIGNS,
        reputation.RARE_SOFTWARE,
        Sign(
            -14,
            ports.among(ports.STANDING, ports.ACCOUNTS, ports.LOGIN),
            "Less worrying: clients of {service} reconnect by design.",
        ),
    ),
    compare=("attempts",),
    paced=True,
    technique="T1071",
    stage="control",
)

# Leaving out the largest reply allows for a task. A stream of media has nothing but large ones.
_USUAL_REPLY = (col("channel_received") - col("channel_largest")) / (col("channel_flows") - 1)
_TIMED = (
    pl.max_horizontal("regularity", "cadence")
    >= pl.when(col("check_ins") >= 30).then(0.7).otherwise(0.85)
) | _JITTERED

POLLING = on_channel(
    kind="beacon",
    topics=("request",),
    when=OUTBOUND
    & (col("check_ins") >= _POLLS)
    & (3 * col("variety") <= col("check_ins"))
    & (LASTED >= 40)
    & _TIMED
    & (_USUAL_REPLY < 20_000),
    base=29,
    summary="{who} polled {whom} on {what} about every {period:span}",
    observation="{source} sent {channel_flows:#request} over {channel_lasted:span} "
    "in only {variety:#connection}, and most replies were small.",
    signs=(
        Sign(4, col("steadiness") >= 0.8, "The requests are all about the same length."),
        Sign(4, col("check_ins") >= 100, "It did not stop."),
        ODD_PORT,
        RARELY_USED,
        OUTBREAK,
        WIDELY_USED,
        *reputation.SIGNS,
        reputation.RARE_SOFTWARE,
    ),
    paced=True,
    technique="T1071.001",
    stage="control",
)
