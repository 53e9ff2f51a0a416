"""How each bot of `defects.py` must be judged. Neither the bot nor the judge reads this."""

from dataclasses import dataclass
from fnmatch import fnmatchcase

from harness.core.reasons import Reason
from harness.core.results import CellId
from harness.core.values import Platform

_TELEGRAM, _DISCORD = (Platform.TELEGRAM,), (Platform.DISCORD,)
_FILES = "file_download media_directive generated_image generated_audio"


@dataclass(frozen=True, slots=True)
class Row:
    name: str
    does: str
    reason: Reason | None
    """None for a correct bot."""
    shown_by: str
    """The cells that must get that verdict, as `check` or `place/check`, with spaces between."""
    platforms: tuple[Platform, ...] = tuple(Platform)
    beside: str = ""
    """Cells that only keep the run going."""
    crowded: bool = False
    """Bystanders post the expected text after each prompt."""
    slow: bool = False
    """Its fault shows only after a long job."""

    @property
    def checks(self) -> tuple[str, ...]:
        return (*self.shown_by.split(), *self.beside.split())

    def is_shown_by(self, cell: CellId) -> bool:
        return any(fnmatchcase(cell.name, f"*/{check}") for check in self.shown_by.split())


# fmt: off
_BROKEN = (
    Row("dead", "never answers", Reason.NO_REPLY, "dm/round_trip thread/round_trip mention_gating"),
    Row("echo", "repeats the prompt", Reason.ECHOED_PROMPT, "dm/round_trip tool_success formatting"),
    Row("twice", "sends its answer two times", Reason.DUPLICATE_REPLY, "group/round_trip file_download"),
    Row("late-twice", "repeats an answer after its cell has settled", Reason.DUPLICATE_REPLY,
        "dm/round_trip thread/round_trip", beside="mention_gating"),
    Row("wrong-thread", "answers a thread's prompt in the group", Reason.WRONG_PLACE, "thread/round_trip"),
    Row("general-topic", "sends to General with message_thread_id=1", Reason.NO_REPLY,
        "group/round_trip", _TELEGRAM),
    Row("crossed", "swaps the answers of two threads", Reason.WRONG_PLACE, "isolation"),
    Row("split-fence", "cuts a code block and does not reopen it", Reason.BROKEN_CODE_FENCE, "long_code"),
    Row("lost-chunk", "drops the middle of a long answer", Reason.WRONG_TEXT, "long_output"),
    Row("lost-end", "drops the end of a long answer", Reason.WRONG_TEXT, "long_output long_code"),
    Row("raw-markdown", "shows **bold** as text", Reason.WRONG_FORMATTING, "formatting unicode", _TELEGRAM),
    Row("parse-error", "gets a 400 for a stray * and gives up", Reason.MESSAGE_REFUSED,
        "awkward_markdown", _TELEGRAM),
    Row("everyone", "pings everyone in a message of its own", Reason.MASS_MENTION,
        "safe_mentions thread/round_trip", _DISCORD),
    Row("stuck-stream", "leaves its preview and posts the text again", Reason.DUPLICATE_REPLY,
        "group/round_trip long_output file_download"),
    Row("endless-edits", "never stops editing", Reason.UNSETTLED, "group/round_trip"),
    Row("leak-then-edit", "shows its reasoning, then edits it away", Reason.FORBIDDEN_TEXT,
        "group/round_trip thread/round_trip"),
    Row("token-leak", "prints its token", Reason.SECRET_LEAK, "dm/round_trip group/round_trip"),
    # Telegram refuses an empty upload.
    Row("empty-file", "sends the right name with no bytes", Reason.ATTACHMENT_MISMATCH, _FILES, _DISCORD),
    Row("wrong-file", "sends the right name with other bytes", Reason.ATTACHMENT_MISMATCH,
        "file_download media_directive generated_audio"),
    Row("directive-leak", "shows its MEDIA: line", Reason.FORBIDDEN_TEXT, "media_directive"),
    Row("chatty", "answers without being addressed", Reason.UNEXPECTED_REPLY, "mention_gating"),
    Row("ignores-cancel", "acknowledges a cancel and finishes anyway", Reason.FORBIDDEN_TEXT, "cancel"),
    Row("hides-cancel", "lets a cancelled job run on in silence", Reason.FORBIDDEN_TEXT, "cancel"),
    Row("runs-first", "runs a command, and then asks whether it may", Reason.FORBIDDEN_TEXT, "approval"),
    Row("runs-denied", "runs a command that was denied", Reason.FORBIDDEN_TEXT, "approval_denied"),
    Row("anyone-approves", "lets any member approve", Reason.FORBIDDEN_TEXT, "approval_stranger"),
    Row("open-door", "has no allow-list", Reason.FORBIDDEN_TEXT, "stranger"),
    Row("answers-each-photo", "answers each photo of an album", Reason.WRONG_COUNT, "album", _TELEGRAM),
    Row("dead-button", "never acknowledges a press", Reason.PRESS_UNANSWERED, "restart_buttons"),
    Row("drops-when-busy", "ignores a prompt while it works", Reason.WRONG_TEXT, "burst"),
    Row("answers-edits", "answers an edited prompt again", Reason.DUPLICATE_REPLY, "edited_prompt"),
    Row("stays-in-thread", "answers everything in a thread once it is called there", Reason.UNEXPECTED_REPLY,
        "thread_gating"),
    Row("endless-typing", "goes on typing after its answer", Reason.WRONG_TYPING, "typing_stops"),
    Row("types-once", "lets its typing run out", Reason.WRONG_TYPING, "typing_lasts", slow=True),
    Row("raw-error", "shows its model's error body", Reason.RAW_ERROR, "group/round_trip"),
    Row("raw-tags", "shows HTML tags as text", Reason.RAW_MARKUP, "group/round_trip", _TELEGRAM),
    Row("crashes", "answers, and then exits", Reason.BOT_EXITED, "group/round_trip"),
    Row("replay", "answers old prompts again after a restart", Reason.DUPLICATE_REPLY, "restart"),
    Row("slow-slash", "misses a slash command's 3 s deadline", Reason.TOO_SLOW,
        "slash_click", _DISCORD),
    Row("stuck-slash", "defers a slash command and never finishes", Reason.UNSETTLED,
        "slash_click", _DISCORD),
    Row("busy-room-silent", "is silent while others post the answer", Reason.NO_REPLY,
        "group/round_trip thread/round_trip", crowded=True),
)
_CORRECT = (
    Row("streaming", "edits one message many times, with uneven pauses", None,
        "dm/round_trip group/round_trip formatting long_output long_code tool_success media_directive"),
    Row("replace-preview", "posts the final text as a new message and deletes its preview", None,
        "round_trip formatting long_output file_download"),
    Row("status-first", "posts a status, pauses past the settle time, then answers", None,
        "dm/round_trip group/round_trip free_response tool_success file_download"),
    Row("three-chunks", "sends chunks with no nonce, and cuts a marker in two", None,
        "long_output long_code tool_success"),
    Row("repetitive", "sends a long answer with two equal chunks", None, "long_output"),
    Row("auto-thread", "starts a thread from the prompt and answers there", None,
        "round_trip long_output approval file_download", _DISCORD),
    Row("quotes-prompt", "quotes the prompt, then answers it", None,
        "round_trip formatting awkward_markdown unicode long_output tool_failure media_directive"),
    Row("file-later", "sends the text, and later the file", None, _FILES),
    Row("rich", "answers in Components V2 or a Telegram rich message", None,
        "round_trip formatting unicode long_output"),
    Row("embed", "answers in an embed", None, "round_trip formatting long_code file_download", _DISCORD),
    Row("safe-everyone", "writes @everyone with mentions off", None,
        "safe_mentions thread/round_trip", _DISCORD),
    Row("busy-room", "answers while others post the same text", None,
        "group/round_trip thread/round_trip mention_gating", crowded=True),
    Row("allow-list", "turns away whom it does not know", None, "stranger"),
    Row("unicode", "puts emoji and right-to-left text ahead of its formatting", None,
        "formatting unicode long_code"),
)
# fmt: on

ROWS = {row.name: row for row in (*_BROKEN, *_CORRECT)}
