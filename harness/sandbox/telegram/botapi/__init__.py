"""The HTTP Bot API."""
