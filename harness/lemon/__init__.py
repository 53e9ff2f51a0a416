"""Everything that exists only for users of Lemon's live matrix scripts."""
