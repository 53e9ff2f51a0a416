"""Runs inside the bot's own interpreter: Python 3.7 or later, with the standard library alone."""
