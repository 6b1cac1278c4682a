"""Events travel beside flows: in batches, within the period, and once through a follower."""

import polars as pl
import pytest
from readers.written import START

from flowvane.readers import Follower, ReadOptions, Tally, formats, read_batches
from flowvane.readers.batches import Batcher
from flowvane.readers.records import Records
from flowvane.schema import EVENT, LONGEST_TEXT

MAGIC = b"one row for each further byte"


def rows(positions, **columns):
    seconds = pl.col("position") + START
    return pl.DataFrame({"position": positions, **columns}).with_columns(
        ts=(seconds * 1_000_000).cast(EVENT["ts"]), src_ip=1, dst_ip=2, kind=pl.lit("dns")
    )


@pytest.fixture
def path(tmp_path, monkeypatch):
    """A file in a format with a flow and two events for each byte."""

    def read(source, options, tally):
        for position in range(1, len(b"".join(source.chunks())) - len(MAGIC) + 1):
            yield Records(events=rows([position] * 2))
            yield Records(rows([position]))

    format_ = formats.Format(lambda head: head.startswith(MAGIC), read)
    monkeypatch.setattr(formats, "FORMATS", [format_])
    (path := tmp_path / "input").write_bytes(MAGIC + b"." * 10)
    return path


def test_events_keep_to_the_period_and_the_batch_size(path):
    tally = Tally()
    options = ReadOptions.parse(since="2024-03-09T16:00:03Z", batch_size=3)
    batches = list(read_batches(path, options, tally))
    assert all(batch.events.schema == EVENT and len(batch.events) <= 3 for batch in batches)
    assert pl.concat(b.events for b in batches)["position"].to_list() == sorted([*range(3, 11)] * 2)
    assert tally.lines() == [
        "Read 8 flows and 16 events from 1 file.",
        "Left out 2 flows and 4 events outside --since and --until.",
    ]


def test_a_follower_that_is_stopped_after_every_batch_yields_each_event_once(path):
    positions, batches = None, []
    for size in (10, 17):
        path.write_bytes(MAGIC + b"." * size)
        while True:
            follower = Follower(path, positions, ReadOptions(batch_size=4), final=True)
            if (batch := next(follower.poll(Tally()), None)) is None:
                break
            batches.append(batch)
            positions = follower.positions
    assert pl.concat(b.flows for b in batches)["position"].to_list() == [*range(1, 18)]
    assert pl.concat(b.events for b in batches)["position"].to_list() == sorted([*range(1, 18)] * 2)


def test_names_are_spelled_one_way_and_text_is_cut():
    names = {
        "WWW.Example.org.": "www.example.org",
        "example.org.:8080": "example.org",
        "[2001:db8::1]:443": "2001:db8::1",
        "2001:db8::1": "2001:db8::1",
        ".": None,
        "a" * 300 + ".test": "a" * (LONGEST_TEXT - 5) + ".test",
    }
    batcher = Batcher(ReadOptions(), tally := Tally())
    batcher.add(Records(events=rows([1] * 6, name=list(names), target=["é" * 300] * 6)))
    events = batcher.take().events
    assert events["name"].to_list() == list(names.values())
    assert set(events["target"]) == {"é" * LONGEST_TEXT}
    tally.require_flows()
