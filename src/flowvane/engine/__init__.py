"""The steps from input to incidents."""
