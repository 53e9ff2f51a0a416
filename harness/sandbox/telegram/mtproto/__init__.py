"""The MTProto server. Only this package imports Telethon."""
