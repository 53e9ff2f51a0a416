"""Making a check from what was done: step by step, with expectations proposed, written as TOML and saved."""
