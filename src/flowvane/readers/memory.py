"""What a reader keeps from one block of records for the next."""

import polars as pl

from flowvane.schema import LONGEST_TEXT

#: Of each topic, this many of the newest rows are kept.
MOST_KEPT = 10_000


class Memory:
    """Suricata spreads one event over several records, which may lie in different blocks."""

    def __init__(self) -> None:
        self._topics: dict[str, pl.DataFrame] = {}
        #: How many TCP connections in a row have been seen without their replies.
        self.missed_replies = 0

    def recall(self, topic: str) -> list[pl.DataFrame]:
        """The rows kept under a topic, as a list that is empty if there are none."""
        return [self._topics[topic]] if topic in self._topics else []

    def keep(self, topic: str, rows: pl.DataFrame) -> None:
        self._topics[topic] = rows.tail(MOST_KEPT).rechunk()

    def latest(self, topic: str, key: pl.Series, values: pl.Series) -> pl.Series:
        """Each text, or where it is null, the last one given under the same key.

        >>> memory = Memory()
        >>> memory.latest("share", pl.Series([1, 2]), pl.Series(["C$", None])).to_list()
        ['C$', None]
        >>> memory.latest("share", pl.Series([2, 1]), pl.Series([None, None], dtype=str)).to_list()
        [None, 'C$']
        """
        new = pl.DataFrame({"key": key.hash(), "value": values.str.head(LONGEST_TEXT)})
        rows = pl.concat([*self.recall(topic), new])
        rows = rows.with_columns(pl.col("value").forward_fill().over("key"))
        self.keep(topic, rows.drop_nulls().unique("key", keep="last", maintain_order=True))
        return rows["value"].tail(len(values))
