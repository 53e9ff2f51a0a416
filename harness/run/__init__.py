"""Scheduling: lanes, steps, hooks and repeats."""
