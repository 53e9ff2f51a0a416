"""What a prompt is on the wire."""

import base64
import re
from collections.abc import Sequence

from harness.core.reasons import Reason
from harness.core.user_actions import FileKind, Upload, UserAction
from harness.drivers.discord.rooms import channel_of
from harness.drivers.web import Json
from harness.errors import Blocked
from harness.files.media import seconds_of

_VOICE_MESSAGE = 1 << 13
_FORWARD = 1
_FLAT_WAVEFORM = base64.b64encode(bytes([128] * 32)).decode()


def message_body(text: str, files: Sequence[Upload], reply_to: int | None) -> Json:
    """Every kind of file is an attachment. A voice message is nothing else, so it cannot mention the bot."""
    body: Json = {"content": text}
    if reply_to is not None:
        body["message_reference"] = {"message_id": str(reply_to)}
    if files:
        body["attachments"] = [{"id": at, "filename": file.name} for at, file in enumerate(files)]
    if files and files[0].kind is FileKind.VOICE:
        if not re.fullmatch(r"(<@\d+>)?", text):
            raise Blocked(Reason.PROMPT_REFUSED, "On Discord a voice message has no text. Leave `send` out.")
        body["attachments"][0] |= {"duration_secs": seconds_of(files[0].content), "waveform": _FLAT_WAVEFORM}
        body |= {"content": "", "flags": _VOICE_MESSAGE}
    return body


def forward_body(user_action: UserAction) -> Json:
    source = {"message_id": str(user_action.subject), "channel_id": str(channel_of(user_action.lane))}
    return {"message_reference": {"type": _FORWARD, **source}}
