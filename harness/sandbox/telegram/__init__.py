"""A local Telegram: one chat state, served over MTProto and the Bot API."""
