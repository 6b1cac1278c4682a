"""A made-up office whose logs are scanned into one state folder, a day at a time."""

import numpy as np
import polars as pl
from traffic import DAY, flows, office, write

import flowvane
from flowvane.store import State, triage


class Site:
    def __init__(self, folder):
        self.logs, self.folder, self.days = folder / "logs", folder / "state", 0
        self.logs.mkdir(parents=True)

    def day(self, *extra, change=None, **options):
        """Scan one more day of everyday traffic, after a `change` to it and with `extra` flows."""
        everyday = office(24, seed=self.days % 3).with_columns(
            pl.col("ts") + self.days * DAY, pl.col("serial") + self.days
        )
        write(
            self.logs / f"conn.{self.days:02}.log", change(everyday) if change else everyday, *extra
        )
        self.days += 1
        return self.scan(**options)

    def scan(self, **options):
        return flowvane.scan(self.logs, state=self.folder, **options)

    def ask(self, function, *arguments):
        with State(self.folder) as state:
            return function(state, *arguments)

    def mark(self, incident, label):
        return self.ask(triage.give, incident.id, label, "test")


def new_service(day):
    rng = np.random.default_rng(day)
    desks = [f"10.8.0.{n}" for n in rng.integers(1, 21, 900)]
    sizes = rng.integers(2000, 9000, 900)
    return flows(
        day * DAY + rng.uniform(0, DAY, 900), desks, "10.0.0.44", 7443, sent=sizes, duration=300
    )
