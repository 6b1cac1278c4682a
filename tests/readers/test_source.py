"""The content of an input."""

import gzip
import weakref

from flowvane.readers.source import open_source


def test_a_compressed_source_is_freed_as_soon_as_it_is_dropped(tmp_path):
    (path := tmp_path / "conn.log.gz").write_bytes(gzip.compress(b"some rows"))
    with open_source(str(path)) as source:
        assert (source.read(100), source.consumed) == (b"some rows", path.stat().st_size)
    alive = weakref.ref(source)
    del source
    assert alive() is None
