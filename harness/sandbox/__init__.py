"""Local Telegram and Discord servers, and the demo bot."""
