"""Keeping a model right as things change, for tables and for traffic alike."""
