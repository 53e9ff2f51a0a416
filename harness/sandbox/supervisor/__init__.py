"""Starting, watching and stopping the bot under test, and the preloads that run inside it."""
