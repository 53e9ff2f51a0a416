"""A member's standing, as the Bot API shows it."""

from collections.abc import Mapping

from harness.sandbox.telegram.botapi.render import user
from harness.sandbox.telegram.model import Account, Json, Standing

# Each field, and the right that it shows. No administrator here has the ones with none.
_SHARED_RIGHTS = {
    "can_change_info": "info",
    "can_pin_messages": "pin",
    "can_manage_topics": "topics",
    "can_invite_users": "invite",
}
ADMIN_RIGHTS = {
    "can_manage_chat": "see",
    "can_delete_messages": "delete",
    "can_restrict_members": "restrict",
    "can_promote_members": "promote",
    **_SHARED_RIGHTS,
    **dict.fromkeys(("is_anonymous", "can_manage_video_chats")),
    **dict.fromkeys(
        ("can_post_stories", "can_edit_stories", "can_delete_stories", "can_send_welcome_messages")
    ),
}
MEMBER_RIGHTS = {
    "can_send_messages": "plain",
    "can_send_audios": "audios",
    "can_send_documents": "docs",
    "can_send_photos": "photos",
    "can_send_videos": "videos",
    "can_send_video_notes": "roundvideos",
    "can_send_voice_notes": "voices",
    "can_send_polls": "poll",
    "can_send_other_messages": "stickers",
    "can_add_web_page_previews": "plain",
    "can_react_to_messages": "react",
    "can_edit_tag": None,
    **_SHARED_RIGHTS,
}


def rights_of(standing: Standing, fields: Mapping[str, str | None]) -> Json:
    return {name: right is not None and standing.may(right) for name, right in fields.items()}


def chat_member(account: Account, standing: Standing) -> Json:
    more: dict[str, Json] = {
        "creator": {"is_anonymous": False},
        "administrator": {"can_be_edited": standing.promoted, **rights_of(standing, ADMIN_RIGHTS)},
        "restricted": {"is_member": True, "until_date": standing.until, **rights_of(standing, MEMBER_RIGHTS)},
        "kicked": {"until_date": standing.until},
    }
    return {"user": user(account), "status": standing.status} | more.get(standing.status, {})
