"""Discord's slash commands: a person's click, the click record, and what is registered."""
