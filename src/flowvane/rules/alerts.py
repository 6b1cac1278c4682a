"""A sensor's own alerts. They also add to whatever a rule finds on the same flows."""

from dataclasses import replace

from polars import col

from flowvane.rules.base import CHANNEL, INBOUND, SEVERE_ALERT, Sign
from flowvane.rules.channels import on_channel

ALERT = on_channel(
    kind="sensor_alert",
    topics=("alert",),
    signature=(*CHANNEL, "alert_name"),
    relatives=("alert_name",),
    when=(col("urgency") >= 2) & ~INBOUND,
    base=28,
    summary="{who} set off the sensor's alert towards {whom} on {what}: {detail}",
    observation="The sensor raised it {channel_flows:#time}.",
    signs=(Sign(28, SEVERE_ALERT, "The sensor gives it the highest severity."),),
    corroborated=False,
)

#: Whatever faces the Internet is attacked all day, so each signature is one incident.
FROM_OUTSIDE = replace(
    ALERT,
    family="outside alert",
    subject=("alert_name",),
    signature=("alert_name", "dst_ip"),
    when=(col("urgency") >= 2) & INBOUND,
    base=14,
)
