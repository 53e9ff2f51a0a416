"""Discord, as a second bot on the gateway or by polling with the token of the bot under test."""
