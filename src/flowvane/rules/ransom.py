"""Encrypting the files on a share."""

from polars import col

from flowvane.rules.base import CHANNEL, SOURCE, Rule
from flowvane.rules.roles import ROUTINE
from flowvane.rules.thresholds import threshold

_FILES = threshold("renamed_files", 100, "Documents on a share given a further ending in an hour")

RENAMING = Rule(
    kind="ransomware",
    family="ransomware",
    topics=("renaming",),
    subject=SOURCE,
    signature=CHANNEL,
    when=(col("flows") >= _FILES) & (col("variety") >= _FILES),
    base=64,
    summary="{who} gave many documents on {whom} a new ending, as ransomware does",
    observation="{source} opened or renamed about {variety:#file}, such as {detail}.",
    signs=(ROUTINE,),
    technique="T1486",
)
