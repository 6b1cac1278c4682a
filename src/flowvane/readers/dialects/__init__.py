"""What each tool's columns mean, whether they come as delimited text, JSON or Parquet."""

from flowvane.readers.dialects import (
    argus,
    aws,
    cicflowmeter,
    filterlog,
    gcp,
    generic,
    goflow,
    nfdump,
    own,
    suricata,
    zeek,
)

#: The first that recognises a file's column names reads it.
DIALECTS = (
    suricata.EVE,
    zeek.ZEEK,
    argus.ARGUS,
    aws.VPC,
    nfdump.NFDUMP,
    own.FLOWS,
    gcp.VPC,
    goflow.GOFLOW,
    filterlog.FILTERLOG,
    cicflowmeter.CICFLOWMETER,
    *generic.DIALECTS,
)
