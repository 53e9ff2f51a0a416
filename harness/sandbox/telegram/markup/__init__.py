"""Formatted text: parse modes, automatic entities and rich messages."""
