"""`score --cluster`: workers read and score; only the predictions come back."""

import polars as pl

from flowvane.api.detector import Detector
from flowvane.api.flow_scores import score_flows
from flowvane.detector.model import Model
from flowvane.readers import ReadOptions
from flowvane.readers.inputs import walk
from flowvane.readers.tables import is_table
from flowvane.workers import LocalWorkers, Yields, load, workers_at


def score_on(
    address: str,
    model: Model,
    inputs: list[str],
    options: ReadOptions,
    explain: bool,
    as_trained: bool,
) -> pl.DataFrame:
    """What `Detector.score` gives. Flow logs are divided by channel, and tables by file."""

    def score_file(place: int, path: str) -> Yields:
        yield place, Detector.of(model).score(path, explain=explain, options=options)

    with workers_at(address) as workers:
        if model.summary.input_kind == "flows" or not is_table(inputs, options):
            model.require_kind("flows")
            return score_flows(model, inputs, options, workers, explain, as_trained)
        files = walk(inputs)
        readers = LocalWorkers() if any(file.is_stream for file in files) else workers
        scored = readers.run(score_file, [(place, file.path) for place, file in enumerate(files)])
        return load(scored[place][0] for place in range(len(files)))
