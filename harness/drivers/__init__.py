"""The drivers that talk to a platform, behind one protocol."""
