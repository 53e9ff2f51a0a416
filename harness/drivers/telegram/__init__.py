"""Telegram, as a user account over MTProto or as a second bot over the Bot API."""
