"""TOML matrices as validated checks."""
