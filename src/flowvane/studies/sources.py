"""Finding the published files of the data sets in a folder, whatever they have been named."""

import os
from collections.abc import Sequence
from typing import NamedTuple

from flowvane.errors import FlowvaneError
from flowvane.readers import parquet
from flowvane.readers.inputs import walk
from flowvane.readers.source import open_source
from flowvane.readers.tables import Table, read_table
from flowvane.readers.tables.datasets import recognise
from flowvane.readers.tables.headers import read_header
from flowvane.readers.text.blocks import count_lines

_NSL = "https://www.unb.ca/cic/datasets/nsl.html"
_KDD = "https://kdd.ics.uci.edu/databases/kddcup99/kddcup99.html"
_UNSW = "https://research.unsw.edu.au/projects/unsw-nb15-dataset"
#: Lines that a file may have besides its rows. An ARFF header has one for each column.
_SPARE_LINES = 100


class File(NamedTuple):
    """Known by its columns and its number of rows, since copies are renamed and even swapped."""

    name: str
    meter: str
    n_rows: int
    address: str

    @property
    def advice(self) -> str:
        return (
            f"{self.name} ({self.n_rows:,} labelled rows) was not found; get it from {self.address}"
        )


NSL_TRAIN = File("KDDTrain+.txt", "kdd", 125_973, _NSL)
NSL_TEST = File("KDDTest+.txt", "kdd", 22_544, _NSL)
KDD_TRAIN = File("kddcup.data_10_percent.gz", "kdd", 494_021, _KDD)
KDD_TEST = File("corrected.gz", "kdd", 311_029, _KDD)
UNSW_TRAIN = File("UNSW_NB15_training-set.csv", "unsw-nb15", 175_341, _UNSW)
UNSW_TEST = File("UNSW_NB15_testing-set.csv", "unsw-nb15", 82_332, _UNSW)


def find(
    folder: str | os.PathLike[str], needed: Sequence[File], optional: Sequence[File] = ()
) -> dict[File, tuple[str, Table]]:
    """The path and the rows of each file that is there."""
    found: dict[File, tuple[str, Table]] = {}
    for entry in walk(folder):
        wanted = [file for file in (*needed, *optional) if file not in found]
        try:
            if wanted and (match := _identify(entry.path, wanted)):
                found[match[0]] = entry.path, match[1]
        except (FlowvaneError, OSError):
            continue  # the folder may hold anything else
    if missing := [file.advice for file in needed if file not in found]:
        raise FlowvaneError(f"the study needs files that are not under {folder}", *missing)
    return found


def _identify(path: str, wanted: list[File]) -> tuple[File, Table] | None:
    with open_source(path) as source:
        dataset = recognise(read_header(source))
        wanted = [file for file in wanted if dataset and file.meter == dataset.meter]
        if wanted and not parquet.recognise(source.peek()):
            n_lines = sum(map(count_lines, source.chunks()))
            wanted = [file for file in wanted if abs(n_lines - file.n_rows) <= _SPARE_LINES]
    if not wanted:
        return None
    table = read_table(path)
    # The studies need the attacks' categories, which the ARFF copies of NSL-KDD lack.
    if table.categories is None or table.categories.has_nulls() or table.categories.n_unique() < 3:
        return None
    return next(((file, table) for file in wanted if len(table) == file.n_rows), None)
