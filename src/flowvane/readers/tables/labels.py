"""Labels as people spell them, turned into attack names and categories."""

import re
import unicodedata
from collections.abc import Callable

import polars as pl

from flowvane.errors import FlowvaneError
from flowvane.readers.tables.table import ATTACK, NORMAL

MAX_LABELS = 1000

_NORMAL = re.compile(
    r"(normal|benign|legit).*|(no|non|not)[ _-]?(attack|malicious|anomaly|intrusion)"
    r"|0|false|f|no|n|negative|none|good|clean|ok|safe"
)
_ATTACK = re.compile(
    r"1|true|t|yes|y|positive|bad|attacks?|malicious|anomal(y|ous)|abnormal|intrusion"
)
# CICFlowMeter fills its label column with `No Label` or `NeedManualLabel`.
_UNDECIDED = re.compile(
    r"|-+|\?+|-1|nan|#?n/?a|null|\(empty\)|unknown|background|tbd|todo|pending"
    r"|(no|needs?[ _-]?(manual)?)[ _-]?label"
    r"|(un|not[ _-]?)(labell?ed|classified|assigned|defined|set)"
)
# In a column with a name like these, 1 means harmless.
_ASKS_IF_NORMAL = re.compile(r"(is_?)?(normal|benign|legit(imate)?)")
_YES_NO = {"0": "1", "false": "1", "no": "1", "1": "0", "true": "0", "yes": "0"}


def read_labels(
    labels: pl.Series, categorise: Callable[[str], str] = str
) -> tuple[pl.Series, pl.Series]:
    """Each row's attack name and category, in lower case; null where the label decides nothing.

    >>> names, _ = read_labels(pl.Series(["BENIGN", "normal.", "1.0", "DoS  Hulk", "Background"]))
    >>> names.to_list()
    ['normal', 'normal', 'attack', 'dos hulk', None]
    """
    texts = labels.cast(pl.String)
    distinct = texts.drop_nulls().unique()
    if len(distinct) > MAX_LABELS:
        raise FlowvaneError(
            f"the column {labels.name} has {len(distinct):,} different values, too many for a "
            "label; name the right one with --label"
        )
    names = _names([_tidy(text) for text in distinct], labels.name)
    categories = [name if name in (None, NORMAL, ATTACK) else categorise(name) for name in names]

    def per_row(values: list[str | None], title: str) -> pl.Series:
        new = pl.Series(values, dtype=pl.String)
        return texts.replace_strict(distinct, new, default=None, return_dtype=pl.String).alias(
            title
        )

    return per_row(names, "name"), per_row(categories, "category")


def _tidy(text: str) -> str:
    # CIC-IDS2017 has a dash from another encoding in its web attacks; KDD99 ends with a full stop.
    text = unicodedata.normalize("NFKC", text)
    text = re.sub("[\x96\ufffd\u2013]", "-", text.lower().strip("'"))
    return re.sub(r"(?<=\d)[.,]0+$|\.$", "", " ".join(text.split()))


def _names(spellings: list[str], column: str) -> list[str | None]:
    if set(spellings) == {"-1", "1"}:
        raise FlowvaneError(
            f"the labels in {column} are -1 and 1, and either could be the attack; "
            "write 0 for normal rows and 1 for attacks"
        )
    if _ASKS_IF_NORMAL.fullmatch(column):
        spellings = [_YES_NO.get(spelling, spelling) for spelling in spellings]
    numbered = "2" in spellings  # then 1 is one attack among several
    return [text if numbered and text == "1" else _name(text) for text in spellings]


def _name(spelling: str) -> str | None:
    if _UNDECIDED.fullmatch(spelling):
        return None
    # The improved CIC releases mark flows that carried no attack payload as attempted.
    if _NORMAL.fullmatch(spelling) or spelling.endswith("- attempted"):
        return NORMAL
    return ATTACK if _ATTACK.fullmatch(spelling) else spelling
