"""Noticing that a stream has changed, and measuring how well that was done."""

from flowvane.drift._base import DRIFT, STABLE, WARNING, DriftDetector
from flowvane.drift._hddm_a import HDDMA
from flowvane.drift._hddm_w import HDDMW
from flowvane.drift._scores import DriftScore, restart_on_drift, score_detections
from flowvane.drift._streams import Stream, drifting_rows, sine1

__all__ = [
    "DRIFT",
    "HDDMA",
    "HDDMW",
    "STABLE",
    "WARNING",
    "DriftDetector",
    "DriftScore",
    "Stream",
    "drifting_rows",
    "restart_on_drift",
    "score_detections",
    "sine1",
]
