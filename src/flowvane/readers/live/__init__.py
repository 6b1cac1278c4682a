"""Sources that cannot be read again: standard input, an interface, a NetFlow listener."""

from flowvane.readers.live.live_source import LiveSource
from flowvane.readers.live.sources import is_live, open_source

__all__ = ["LiveSource", "is_live", "open_source"]
