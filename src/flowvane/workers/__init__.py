"""Running the engine's steps, on threads or on a Ray cluster."""

from flowvane.workers._choice import workers_at
from flowvane.workers._steps import MEMORY, PROGRESS, Piece, Pieces, Workers, Yields, held, load
from flowvane.workers._threads import LocalWorkers

__all__ = [
    "MEMORY",
    "PROGRESS",
    "LocalWorkers",
    "Piece",
    "Pieces",
    "Workers",
    "Yields",
    "held",
    "load",
    "workers_at",
]
