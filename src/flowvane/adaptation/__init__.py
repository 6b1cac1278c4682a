"""Keeping a trained model right as traffic changes: drift, questions and corrections."""
