"""Every method that the sandbox serves."""

from harness.sandbox.telegram.botapi import (
    changing,
    chats,
    inline,
    invites,
    invoices,
    moderating,
    profile,
    receiving,
    sending,
    stand_ins,
)

GROUPS = tuple(
    module.method
    for module in (
        receiving,
        sending,
        stand_ins,
        changing,
        inline,
        invoices,
        chats,
        moderating,
        invites,
        profile,
    )
)

BY_LOWER_NAME = {
    name.lower(): (name, handler) for group in GROUPS for name, handler in group.handlers.items()
}
