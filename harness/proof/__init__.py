"""Signed, redacted evidence of a run."""
