"""The demo bot: an ordinary client of the sandbox, which shares no code with the judge."""
