"""Prove that a chat bot works on Telegram and Discord before it ships."""

__version__ = "0.1.0"

__all__ = ["__version__"]
