"""From summaries in context to a short, ranked list of explained incidents."""
