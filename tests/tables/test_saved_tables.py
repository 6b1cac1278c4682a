"""Tables that could be misread without a word."""

import numpy as np
import polars as pl
import pytest

from flowvane import Detector
from flowvane.detector.encoding import Encoding
from flowvane.readers.tables import read_table

NUMBERS = [f"{n}.5,{'tcp' if n % 2 else 'udp'},web,{n * 70},{n},0,normal" for n in range(1, 9)]
WORDS = [
    "tcp,web,large,normal",
    "udp,dns,large,normal",
    "tcp,web,small,attack",
    "tcp,tcp,tcp,normal",
]


@pytest.fixture
def table(tmp_path):
    def table(*rows):
        (tmp_path / "table.csv").write_text("\n".join(rows) + "\n")
        return read_table(tmp_path / "table.csv")

    return table


@pytest.mark.parametrize(
    "rows",
    [
        ["4.9,tcp,,,,,normal", *NUMBERS],
        ["?,tcp,web,?,?,?,normal", *NUMBERS],
        ["4.9,,,,,,", *NUMBERS],
        WORDS,
    ],
    ids=["blanks", "marks", "one number", "words"],
)
def test_the_first_row_of_a_table_without_a_header_is_kept(rows, table):
    assert len(table(*rows)) == len(rows)


def test_a_header_over_words_is_still_a_header_and_a_title_is_not_a_row(table):
    header = "proto,service,size,label"
    read = table("Export,,,", header, *WORDS, header, *WORDS)
    assert (len(read), read.features.columns) == (8, ["proto", "service", "size"])


def test_points_mark_thousands_in_counts_and_are_reported_elsewhere(table):
    read = table("bytes_sent;load;label", "8.627;1.250;normal", "740;2.125;attack")
    assert read.features.rows() == [(8627, 1.25), (740, 2.125)]
    (warning,) = read.warnings
    assert "2 load values" in warning and "line 2" in warning


@pytest.mark.parametrize("placeholder", ["No Label", "NeedManualLabel", "not labelled", "TBD"])
def test_a_placeholder_is_no_label(placeholder, table):
    read = table("size,label", "1,BENIGN", f"2,{placeholder}", "5,PortScan")
    assert read.names.to_list() == ["normal", None, "portscan"]


def test_a_missing_value_where_training_had_none_decides_nothing():
    rng, labels = np.random.default_rng(0), ["normal"] * 400 + ["flood"] * 100
    rows = {"duration": np.r_[rng.normal(20, 2, 400), rng.random(100)], "size": rng.random(500)}
    detector = Detector.from_bytes(Detector().fit(pl.DataFrame(rows), labels).to_bytes())
    asked = pl.DataFrame({"duration": [20, None, 0.5], "size": [0.5] * 3}, strict=False)
    assert detector.predict(asked).tolist() == [0, 0, 1]


def test_a_missing_value_stays_missing_where_training_had_some():
    rows = pl.DataFrame({"gappy": [1.0, None, 3.0], "whole": [1.0, 2.0, 9.0]})
    encoded = Encoding.fit(rows).apply(np.full((1, 2), np.nan))
    np.testing.assert_array_equal(encoded, [[np.nan, 2]])
