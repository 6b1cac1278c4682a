"""Keeping a state folder up to date, as a service or for one nightly run."""
