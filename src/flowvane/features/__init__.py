"""From flows to mergeable summaries, and from those to each channel in its context."""
