"""Finding a bot's faults with no check written: learn it from its answers, use it, and report what breaks."""
