"""The four papers that Flowvane builds on, each reproduced beside its own figures."""

import logging
import os
from importlib import import_module

from flowvane.errors import FlowvaneError
from flowvane.studies.results import Results
from flowvane.studies.sources import find
from flowvane.studies.splits import sampled

STUDIES = ("drift", "relieff", "fuzziness", "fcm-pnn")

_log = logging.getLogger(__name__)


def run_study(
    name: str, data: str | os.PathLike[str], seed: int = 0, sample: int | None = None
) -> Results:
    """Run a study on the files found under `data`, or on `sample` random rows of each."""
    if name.lower() not in STUDIES:
        raise FlowvaneError(f"there is no study {name!r}; choose from {', '.join(STUDIES)}")
    study = import_module(f"{__name__}.{name.lower().replace('-', '_')}")
    found = find(data, study.NEEDED, study.OPTIONAL)
    tables = {file: sampled(table, sample, seed) for file, (_, table) in found.items()}
    files = {file.name: path for file, (path, _) in found.items()}
    notes = [file.advice for file in study.OPTIONAL if file not in found]
    if sample:
        notes.append(f"Only about {sample:,} rows of each file were used: this is a quick check.")
    _log.info("Found %s.", ", ".join(files.values()))
    parts = []
    for part in study.run(tables, seed):
        _log.info("Done: %s", part.heading)
        parts.append(part)
    return Results(name.lower(), study.PAPER, seed, files, notes, parts)
