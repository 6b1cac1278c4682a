"""What each tool's columns mean, whether they come as delimited text, JSON or Parquet."""

from flowvane.readers.dialects import argus, aws, generic, nfdump, own, suricata, zeek

#: The first that recognises a file's column names reads it.
DIALECTS = (
    suricata.EVE,
    zeek.ZEEK,
    argus.ARGUS,
    aws.VPC,
    nfdump.NFDUMP,
    own.FLOWS,
    generic.ONE_WAY,
    generic.EITHER_WAY,
    generic.TWO_WAY,
)
