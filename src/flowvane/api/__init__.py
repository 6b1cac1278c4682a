"""What Python users call. The command line is a thin front over it."""
