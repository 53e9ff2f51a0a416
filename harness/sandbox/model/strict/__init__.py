"""The requests that the real providers refuse, one module for each API.

A rule is here only if the provider's documentation, its SDK or reports of its errors show the refusal.
Agents recognise errors by their words, so each message is worded as the provider words it.
"""
