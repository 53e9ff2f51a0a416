"""harness.toml, secrets and the environment."""
