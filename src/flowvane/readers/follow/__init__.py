"""Following files and folders as they grow and rotate, so that no row is lost or read twice."""
