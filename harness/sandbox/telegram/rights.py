"""Who may do and see what. All of it follows from the switches, so it can change while serving."""

from harness.sandbox.telegram.markup.entities import covered
from harness.sandbox.telegram.model import MANAGING, Account, Content, Post, Standing

MEDIA = frozenset({"photos", "docs", "audios", "videos", "voices", "roundvideos"})
SENDING = MEDIA | {"plain", "gifs", "stickers", "poll"}

# The switches name permissions as Discord does.
TAKEN_BY = {
    "send_messages": SENDING,
    "send_messages_in_threads": frozenset({"in_topics"}),
    "attach_files": MEDIA | {"gifs", "stickers"},
    "send_voice_messages": frozenset({"voices"}),
    "send_polls": frozenset({"poll"}),
    "add_reactions": frozenset({"react"}),
    "manage_messages": frozenset({"delete", "pin"}),
    "pin_messages": frozenset({"pin"}),
    "manage_threads": frozenset({"topics"}),
    "create_public_threads": frozenset({"topics"}),
    "manage_channels": frozenset({"info"}),
    "create_instant_invite": frozenset({"invite"}),
    "manage_roles": frozenset({"promote"}),
    **dict.fromkeys(("ban_members", "kick_members", "moderate_members"), frozenset({"restrict"})),
}

_NEEDED_FOR = {
    "photo": "photos",
    "document": "docs",
    "audio": "audios",
    "video": "videos",
    "voice": "voices",
    "video_note": "roundvideos",
    "animation": "gifs",
    "sticker": "stickers",
    "dice": "stickers",
    "poll": "poll",
}


def standing(*, absent: bool, admin: bool, denied: frozenset[str]) -> Standing:
    if absent or "view_channel" in denied:
        return Standing("left")
    lacks = frozenset[str]().union(*(TAKEN_BY.get(name, ()) for name in denied))
    # Telegram cannot restrict an administrator, so losing a member's right means losing the post too.
    if lacks - MANAGING:
        return Standing("restricted", lacks)
    return Standing("administrator" if admin else "member", lacks)


def right_to_send(content: Content) -> str:
    attached = content.file or content.detail
    return _NEEDED_FOR.get(attached.kind, "plain") if attached else "plain"


def is_addressed_to(bot: Account, post: Post) -> bool:
    """Whether it is `/command@bot`, a direct reply or its inline result. A plain mention is not enough."""
    if post.via is bot or (post.reply_to is not None and post.reply_to.author is bot):
        return True
    return any(
        entity.type == "bot_command"
        and entity.offset == 0
        and covered(post.content.text, entity).lower().endswith(f"@{bot.username}")
        for entity in post.content.entities
    )
