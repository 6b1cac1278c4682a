"""nfdump's other forms: its listing for people, and its binary files, which only it can read."""

import re
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from io import BufferedIOBase
from typing import cast

import numpy as np
import polars as pl

from flowvane.errors import FlowvaneError
from flowvane.readers.dialects.nfdump import NFDUMP
from flowvane.readers.frame_cells import FrameCells
from flowvane.readers.interpreter import Interpreter
from flowvane.readers.options import ReadOptions
from flowvane.readers.records import Records
from flowvane.readers.rows import Places
from flowvane.readers.source import Source
from flowvane.readers.tally import Tally
from flowvane.readers.text.blocks import blocks
from flowvane.readers.text.delimited import Delimited

_HEADER = re.compile(rb"(Date flow start|Date first seen|Event time)\s.*\sSrc IP Addr:Port")
_READABLE_HEADER = re.compile(
    rb"Duration\s+Proto\s+Src IP Addr:Port\s+Dst IP Addr:Port\s+(Flags\s+Tos\s+)?Packets"
)
_NOT_RECORDS = r"^\s*($|Date |Summary:|Time window:|Total (flows|records) processed:|Sys:|No match)"
_COUNT = r"\d+(?:\.\d+ ?[KMGT])?"
# The `line` and `long` listings. After an IPv6 address the port follows a point.
_RECORD = (
    r"^(?P<ts>\d\S+ \S+)\s+(?:(?P<days>\d+)d )?(?:(?P<hours>\d+):(?P<minutes>\d+):)?"
    r"(?P<duration>[\d.]+)\s+(?P<proto>\S+)\s+"
    r"(?P<src_ip>\S+)[:.](?P<src_port>\d+)\s+->\s+"
    r"(?P<dst_ip>(?:\d+\.){3}\d+|[^\s.]+)[:.]"
    r"(?:(?P<icmp_type>\d+)\.(?P<icmp_code>\d+)|(?P<dst_port>\d+))\s+"
    r"(?:(?P<tcp_flags>[.A-Z]{6,8}|0x\w+)\s+\d+\s+)?"
    rf"(?P<src_packets>{_COUNT})\s+(?P<src_bytes>{_COUNT})\s+\d+\s*$"
)
_POWERS = {"K": "e3", "M": "e6", "G": "e9", "T": "e12", " ": ""}

# What nfdump is asked to print: times as seconds. Version 1.7.1 gets the end (`ter`) wrong.
_FIELDS = {
    "ts": "tsr", "duration": "td", "proto": "pr", "src_ip": "sa", "src_port": "sp", "dst_ip": "da",
    "dst_port": "dp", "tcp_flags": "flg", "src_packets": "ipkt", "src_bytes": "ibyt",
    "dst_packets": "opkt", "dst_bytes": "obyt",
}  # fmt: skip


def is_listing(head: bytes) -> bool:
    return bool(_HEADER.search(head[:1024]))


def read_listing(source: Source, options: ReadOptions, tally: Tally) -> Iterator[Records]:
    if not _READABLE_HEADER.search(source.peek(1024)):
        raise FlowvaneError("an nfdump listing with other columns; print it with -o csv or -o long")
    interpreter = Interpreter(options, tally, source.live)
    for block in blocks(source.chunks()):
        yield interpreter.read(NFDUMP, _listed(block.data), Places.of_one(source.name, block.line))
    yield interpreter.flush()


def _listed(data: bytes) -> FrameCells:
    lines = pl.Series(
        [line.decode("utf-8-sig", "replace") for line in data.splitlines()], dtype=pl.String
    )
    records = lines.str.extract_groups(_RECORD).struct.unnest()
    is_record = records["ts"].is_not_null()
    units = {"duration": 1, "minutes": 60, "hours": 3600, "days": 86_400}
    frame = records.filter(is_record).with_columns(
        pl.col("src_packets", "src_bytes").str.replace_many(_POWERS),
        pl.sum_horizontal(pl.col(u).cast(pl.Float64, strict=False) * n for u, n in units.items()),
    )
    broken = np.flatnonzero(~is_record & ~lines.str.contains(_NOT_RECORDS))
    return FrameCells(frame, np.flatnonzero(is_record), {"not a line of the listing": broken})


def is_binary(head: bytes) -> bool:
    return head[:4] in (b"\x0c\xa5\x01\x00", b"\x0c\xa5\x02\x00")


def read_binary(source: Source, options: ReadOptions, tally: Tally) -> Iterator[Records]:
    program = shutil.which("nfdump")
    if not program:
        raise FlowvaneError("a binary nfcapd file; install the nfdump program to read it")
    fields = "|".join(f"%{field}" for field in _FIELDS.values())
    # A copy serves pipes and compressed files too, and keeps the user's file name out of a command.
    with tempfile.NamedTemporaryFile() as copy, tempfile.TemporaryFile() as complaints:
        copy.writelines(source.chunks())
        copy.flush()
        command = [program, "-r", copy.name, "-q", "-N", "-6", "-o", f"fmt:{fields}"]
        with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=complaints) as nfdump:
            printed = Source(source.name, cast(BufferedIOBase, nfdump.stdout))
            yield from _read_printed(printed, Interpreter(options, tally))
        complaints.seek(0)
        if complaint := _first_error(complaints) or (nfdump.returncode and "it failed"):
            raise FlowvaneError(f"nfdump could not read all of it: {complaint}")


def _first_error(complaints: Iterator[bytes]) -> str:
    errors = (line for line in complaints if line.strip() and not line.startswith(b"Skip "))
    return next(errors, b"").decode(errors="replace").strip()


def _read_printed(printed: Source, interpreter: Interpreter) -> Iterator[Records]:
    layout = Delimited("|", len(_FIELDS))
    for block in blocks(printed.chunks()):
        cells = layout.split(NFDUMP.mend(block.data), {name: n for n, name in enumerate(_FIELDS)})
        yield interpreter.read(NFDUMP, cells, Places.of_one(printed.name, block.line, "record"))
    yield interpreter.flush()
