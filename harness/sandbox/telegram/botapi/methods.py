"""Every method that the sandbox serves."""

from harness.sandbox.telegram.botapi import changing, chats, profile, receiving, sending

GROUPS = (receiving.method, sending.method, changing.method, chats.method, profile.method)

BY_LOWER_NAME = {
    name.lower(): (name, handler) for group in GROUPS for name, handler in group.handlers.items()
}
