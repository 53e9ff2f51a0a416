"""Discord's refusals, with its own statuses, codes and words."""

from enum import Enum
from typing import Any

Json = dict[str, Any]


class Code(Enum):
    BAD_REQUEST = (400, 0, "400: Bad Request")
    UNAUTHORIZED = (401, 0, "401: Unauthorized")
    UNKNOWN_APPLICATION = (404, 10002, "Unknown Application")
    UNKNOWN_CHANNEL = (404, 10003, "Unknown Channel")
    UNKNOWN_GUILD = (404, 10004, "Unknown Guild")
    UNKNOWN_INVITE = (404, 10006, "Unknown Invite")
    UNKNOWN_MEMBER = (404, 10007, "Unknown Member")
    UNKNOWN_MESSAGE = (404, 10008, "Unknown Message")
    UNKNOWN_OVERWRITE = (404, 10009, "Unknown Overwrite")
    UNKNOWN_ROLE = (404, 10011, "Unknown Role")
    UNKNOWN_USER = (404, 10013, "Unknown User")
    UNKNOWN_EMOJI = (400, 10014, "Unknown Emoji")
    UNKNOWN_CUSTOM_EMOJI = (404, 10014, "Unknown Emoji")
    UNKNOWN_WEBHOOK = (404, 10015, "Unknown Webhook")
    UNKNOWN_BAN = (404, 10026, "Unknown Ban")
    UNKNOWN_INTERACTION = (404, 10062, "Unknown interaction")
    UNKNOWN_COMMAND = (404, 10063, "Unknown application command")
    NOT_THE_OWNER = (403, 20012, "You are not authorized to perform this action on this application")
    TOO_MANY_PINS = (400, 30003, "Maximum number of pins reached (250)")
    TOO_MANY_WEBHOOKS = (400, 30007, "Maximum number of webhooks reached (15)")
    TOO_MANY_REACTIONS = (403, 30010, "Maximum number of reactions reached (20)")
    TOO_MANY_ATTACHMENTS = (400, 30015, "Maximum number of attachments in a message reached (10)")
    TOO_MANY_COMMANDS = (400, 30032, "Maximum number of application commands reached")
    TOO_LARGE = (413, 40005, "Request entity too large")
    ALREADY_ACKNOWLEDGED = (400, 40060, "Interaction has already been acknowledged.")
    MISSING_ACCESS = (403, 50001, "Missing Access")
    NOT_IN_A_DM = (403, 50003, "Cannot execute action on a DM channel")
    NOT_THE_AUTHOR = (403, 50005, "Cannot edit a message authored by another user")
    EMPTY_MESSAGE = (400, 50006, "Cannot send an empty message")
    DM_WITH_A_BOT = (400, 50007, "Cannot send messages to this user")
    DMS_CLOSED = (403, 50007, "Cannot send messages to this user")
    NOT_A_TEXT_CHANNEL = (400, 50008, "Cannot send messages in a non-text channel")
    MISSING_PERMISSIONS = (403, 50013, "Missing Permissions")
    BULK_DELETE_COUNT = (400, 50016, "You must provide at least 2 and fewer than 100 messages to delete.")
    SYSTEM_MESSAGE = (403, 50021, "Cannot execute action on a system message")
    WRONG_CHANNEL_TYPE = (400, 50024, "Cannot execute action on this channel type")
    INVALID_WEBHOOK_TOKEN = (401, 50027, "Invalid Webhook Token")
    INVALID_ROLE = (400, 50028, "Invalid Role")
    INVALID_RECIPIENT = (400, 50033, "Invalid Recipient(s)")
    TOO_OLD = (400, 50034, "You can only bulk delete messages that are under 14 days old.")
    INVALID_FORM = (400, 50035, "Invalid Form Body")
    INVALID_VERSION = (400, 50041, "Invalid API version")
    INVALID_STICKER = (400, 50081, "Cannot use this sticker")
    THREAD_ARCHIVED = (400, 50083, "Thread is archived")
    INVALID_JSON = (400, 50109, "The request body contains invalid JSON.")
    VOICE_WITH_CONTENT = (400, 50159, "Voice messages do not support additional content")
    VOICE_WITHOUT_AUDIO = (400, 50160, "Voice messages must have a single audio attachment")
    VOICE_WITHOUT_DETAILS = (400, 50161, "Voice messages must have supporting metadata")
    REPLY_WITHOUT_HISTORY = (403, 160002, "Cannot reply without permission to read message history")
    THREAD_EXISTS = (400, 160004, "A thread has already been created for this message")
    THREAD_LOCKED = (403, 160005, "Thread is locked")
    FORWARD_WITH_CONTENT = (400, 160011, "Forward messages cannot have additional content")
    POLL_NOT_EDITABLE = (400, 520003, "Cannot edit a poll message")
    NOT_A_POLL = (400, 520006, "Cannot expire a non-poll message")


class ApiError(Exception):
    """An error answer. `str()` of it is for our own output; `body` is what the caller gets."""

    def __init__(self, code: Code, why: str = "", errors: Json | None = None) -> None:
        self.status, number, message = code.value
        self.body: Json = {"message": message, "code": number} | ({"errors": errors} if errors else {})
        summary = f"{self.status} {message} ({number})" if number else message
        super().__init__(f"{summary}: {why}" if why else summary)


class Unimplemented(ApiError):
    """Discord may well accept this call. A 400 is neither retried nor taken for "it does not exist"."""

    def __init__(self, what: str) -> None:
        super().__init__(Code.BAD_REQUEST, f"the sandbox does not implement {what}")
        self.body["message"] = f"The sandbox does not implement {what}"
