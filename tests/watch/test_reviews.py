"""What a state folder ends up holding does not depend on when it was reviewed."""

import pytest
from traffic import records

from flowvane.engine.settings import Settings
from flowvane.readers import ReadOptions, Tally, read_batches
from flowvane.store import State, incidents, ledger
from flowvane.synthetic import zeek
from flowvane.synthetic.office import Office
from flowvane.watch import memory
from flowvane.watch.recorder import Recorder
from flowvane.watch.reviewer import Reviewer
from flowvane.workers._threads import LocalWorkers


def outcome(log, folder, batch_size, eager):
    with State(folder, create=True) as state:
        recorder = Recorder(state, keep_days=1)
        reviewer = Reviewer(state, Settings(), LocalWorkers())
        for batch in read_batches(log, ReadOptions(batch_size=batch_size), tally := Tally()):
            recorder.record(batch, None, tally)
            if eager:
                reviewer.review()
                if job := reviewer.next_job():
                    reviewer.apply(job.run())
        reviewer.finish()
        return records(incidents.current(state))


@pytest.mark.parametrize("seed", [0, 1])
def test_reviewing_after_every_batch_equals_reviewing_at_the_end(seed, tmp_path):
    zeek.write_log(
        log := tmp_path / "conn.log", Office(hosts=15, flows=15_000, hours=110, seed=seed)
    )
    eagerly = outcome(log, tmp_path / "eager", 1300, eager=True)
    assert len(eagerly) >= 5
    assert eagerly == outcome(log, tmp_path / "lazy", 100_000, eager=False)


def test_merging_the_ledger_saves_room_and_changes_no_incident(tmp_path, monkeypatch):
    def entries(folder):
        with State(tmp_path / folder) as state:
            return sum(run.size for run in ledger.runs_of(state, memory.CHANNELS.name))

    zeek.write_log(log := tmp_path / "conn.log", Office(hosts=15, flows=9000, hours=75, seed=2))
    merged = outcome(log, tmp_path / "merged", 100_000, eager=False)
    monkeypatch.setattr(memory, "runs_to_merge", lambda state: [])
    assert merged and merged == outcome(log, tmp_path / "unmerged", 100_000, eager=False)
    assert entries("merged") < entries("unmerged")
