"""Messages, events, transcripts and results: frozen values with no I/O."""
