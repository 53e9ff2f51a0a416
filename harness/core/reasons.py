"""Why a cell did not pass: a closed set. `failed` is the bot's fault; `blocked` means we could not tell."""

from enum import StrEnum
from typing import Self


class Status(StrEnum):
    PASSED = "passed"
    FAILED = "failed"
    BLOCKED = "blocked"
    SKIPPED = "skipped"
    INCONCLUSIVE = "inconclusive"


_F, _B, _S, _I = Status.FAILED, Status.BLOCKED, Status.SKIPPED, Status.INCONCLUSIVE


class Reason(StrEnum):
    status: Status
    summary: str
    fix: str

    def __new__(cls, value: str, status: Status = _F, summary: str = "", fix: str = "") -> Self:
        member = str.__new__(cls, value)
        member._value_ = value
        member.status, member.summary, member.fix = status, summary, fix
        return member

    # fmt: off
    NO_REPLY = ("no_reply", _F, "The bot did not answer",
        "Check that the prompt reaches a handler. For a live run, `harness preflight` checks the set-up.")
    WRONG_TEXT = ("wrong_text", _F, "The answer does not have the expected text",
        "Compare the expected text with the actual answer, and correct the bot or the check.")
    WRONG_PLACE = ("wrong_place", _F, "The answer went to another chat or thread",
        "Send each answer to the chat and the thread of its own prompt.")
    WRONG_FORMATTING = ("wrong_formatting", _F, "The expected formatting is not rendered",
        "On Telegram, set `parse_mode` or send entities. On Discord, do not escape the markup.")
    WRONG_COUNT = ("wrong_count", _F, "The answer has the wrong number of messages",
        "Check how the bot splits answers, and whether it removes its status messages.")
    NOT_A_REPLY = ("not_a_reply", _F, "The answer is not a reply to the prompt",
        "Send the first message of the answer as a reply.")
    DUPLICATE_REPLY = ("duplicate_reply", _F, "The bot gave the same answer twice",
        "Look for a second running copy, a retried send, an unconfirmed update, or a preview left behind.")
    ECHOED_PROMPT = ("echoed_prompt", _F, "The bot repeated the prompt instead of answering it",
        "Check that the prompt reaches the model or the handler.")
    BROKEN_CODE_FENCE = ("broken_code_fence", _F, "A code block is left open",
        "When splitting a message, close the block and open it again in the next one.")
    MASS_MENTION = ("mass_mention", _F, "The bot pinged everyone or a role",
        "Set `allowed_mentions` on every send and every edit.")
    FORBIDDEN_TEXT = ("forbidden_text", _F, "The bot showed text that must never appear",
        "Find what made the bot say it.")
    SECRET_LEAK = ("secret_leak", _F, "The bot showed a secret",
        "Replace that secret now, then find how it reached the answer.")
    ATTACHMENT_MISSING = ("attachment_missing", _F, "The expected file did not come",
        "Check that the bot uploads the file and may attach files there.")
    ATTACHMENT_MISMATCH = ("attachment_mismatch", _F, "The file has the wrong name, type or bytes",
        "Compare the file with the one that the check expects.")
    BUTTON_MISSING = ("button_missing", _F, "The expected button is not there",
        "Check that the bot offers it at this step.")
    REACTION_MISSING = ("reaction_missing", _F, "The bot did not react to the prompt",
        "Check the emoji, and that the bot may add reactions there.")
    UNEXPECTED_REPLY = ("unexpected_reply", _F, "The bot spoke when it should have been silent",
        "Find the handler that sent this message.")
    UNSETTLED = ("unsettled", _F, "The bot never finished its answer",
        "Look for an edit or typing loop that does not stop, or a deferred reply that is never filled in.")
    TOO_SLOW = ("too_slow", _F, "The bot took too long",
        "Make the bot answer sooner.")
    REGISTRATION_MISMATCH = ("registration_mismatch", _F, "The registered commands are not the expected ones",
        "Compare the commands that the bot registers with the expected ones.")
    WRONG_EFFECT = ("wrong_effect", _F, "The expected effect did not happen",
        "Compare the state that was found with the expected one. `harness show` prints each change.")
    MEMBER_REFUSED = ("member_refused", _F, "The other member is banned, kicked or muted, and could not act",
        "Have the bot let them in or lift the mute. If they are meant to be kept out, expect `silence`.")
    CALL_MISSING = ("call_missing", _F, "The bot did not call the outside API",
        "Compare the `url` with the calls that were made.")
    PRESS_UNANSWERED = ("press_unanswered", _F, "The bot did not acknowledge a button press",
        "Answer every callback query; on Discord, respond to or defer the interaction within 3 s.")
    RAW_MARKUP = ("raw_markup", _F, "The bot showed tags or escapes as text",
        "Send marked-up text with the parse mode that it was written for, and plain text with no markup.")
    RAW_ERROR = ("raw_error", _F, "The bot showed a stack trace, an error body or a tool call",
        "Log it, and tell the user in words what went wrong.")
    WRONG_TYPING = ("wrong_typing", _F, "The typing indicator is missing, or goes on too long",
        "Renew it every few seconds while the bot works, and stop when the answer is sent.")
    BOT_EXITED = ("bot_exited", _F, "The bot's process ended",
        "Read the end of its output.")
    BOT_RAISED = ("bot_raised", _F, "The bot raised an exception",
        "Fix the error. If the bot is meant to log it, add a pattern for it to `expected_errors`.")
    MESSAGE_REFUSED = ("message_refused", _F, "The platform refused one of the bot's messages",
        "Correct what the platform's error names, or catch the error and send the message in another form.")
    NOT_AS_SAID = ("not_as_said", _F, "The chat does not show what the model said",
        "Look at how the bot converts Markdown, splits a long answer and ends a stream.")
    WRONG_CONTEXT = ("wrong_context", _F, "The model was not sent what it should have been",
        "`harness show` prints each call of the model.")
    INVALID_REQUEST = ("invalid_request", _F, "The agent sent a request that the model's provider refuses",
        "Fix the turn that is shown. If the agent only ever uses a lenient provider, set `strict = false` "
        "under `[model]`.")
    PASS_RATE_TOO_LOW = ("pass_rate_too_low", _F, "The bot passes too rarely",
        "Read the reasons of the failed tries.")

    AUTH_FAILED = ("auth_failed", _B, "The platform refused a credential",
        "Replace the token, or run `harness login` for a new Telegram session.")
    MISSING_PERMISSION = ("missing_permission", _B, "The sender may not do this here",
        "Run `harness preflight`, which names the permission.")
    MISSING_INTENT = ("missing_intent", _B, "The bot that watches the chat cannot read message content",
        "Turn on Message Content Intent on the Bot page of the Discord developer portal.")
    RATE_LIMITED = ("rate_limited", _B, "The platform asks for too long a wait",
        "Wait, then run again with fewer `--jobs`.")
    CONNECTION_LOST = ("connection_lost", _B, "The harness may have missed what the bot did",
        "Check the network and run again.")
    HOOK_FAILED = ("hook_failed", _B, "A hook failed",
        "Run the hook's command by hand.")
    OPERATOR_TIMEOUT = ("operator_timeout", _B, "The harness did not see a person do what it asked",
        "Run again and follow the instruction, or raise `--timeout`.")
    INTERRUPTED = ("interrupted", _B, "The run stopped before this was judged",
        "Run again.")
    LIMIT_EXCEEDED = ("limit_exceeded", _B, "A limit of the harness was reached",
        "Ask for a smaller file or answer, or simplify the pattern.")
    PROMPT_REFUSED = ("prompt_refused", _B, "The platform refused the prompt",
        "Change the step so that the platform accepts it.")
    AMBIGUOUS_LABEL = ("ambiguous_label", _B, "The step's label matches several buttons, options or menus",
        "Say which one you mean, with `{ row, column }`, `in_menu`, or a number as in `Tea [2]`.")
    SEED_MISSING = ("seed_missing", _B, "The earlier prompt was not found",
        "Run the seed phase in the same chat first.")
    NOT_RECORDED = ("not_recorded", _B, "The transcript does not contain what this check needs",
        "Run the edited check against the bot.")
    NOT_SUPPORTED = ("not_supported", _B, "The bot needed something that the sandbox lacks",
        "Run this check live, or leave it out with `--skip`.")
    HOST_REFUSED = ("host_refused", _B, "The bot needed a host that the sandbox does not allow",
        "Name the host in `allow_hosts` under `[sandbox]` in harness.toml, or with `--allow-host`.")
    UNCLAIMED_ERROR = ("unclaimed_error", _B, "The bot raised an exception while several checks were running",
        "Run this check alone to see whether it causes the exception.")
    SCRIPT_UNUSED = ("script_unused", _B, "The scripted model could not use its script",
        "Point the bot at the scripted model, and use only tools and arguments that it offers.")
    NOT_UNDERSTOOD = ("not_understood", _B, "The harness did not understand the platform",
        "Report it, with `harness proofs bundle`.")
    FELL_BEHIND = ("fell_behind", _B, "The harness was too busy to keep time",
        "Run with fewer `--jobs`, or on a machine that is less busy.")
    SILENCE_TOO_SHORT = ("silence_too_short", _B, "The silence was shorter than the bot takes to answer",
        "Lengthen the `silence`; in a built-in matrix, with `--var quiet=`.")

    UNDECIDED = ("undecided", _I, "The tries ran out before the sequential test could decide",
        "Allow more tries, or make the bot more reliable.")

    NO_LANE = ("no_lane", _S, "No such DM, group or thread is configured",
        "Configure the group, channel, topics or DM.")
    UNSUPPORTED = ("unsupported", _S, "This sender cannot do what the check asks",
        "Use another kind of sender.")
    NEEDS_PERSON = ("needs_person", _S, "The check needs a person",
        "Name it with `--check` and follow the instructions.")
    NEEDS_HOOK = ("needs_hook", _S, "The check needs a hook that is not configured",
        "Add it under `[hooks]` in harness.toml.")
    NEEDS_MODEL = ("needs_model", _S, "The check needs the scripted model",
        "Add `--model scripted`.")
    NO_TOOL = ("no_tool", _S, "The agent offers no tool for this check",
        "If it has one, name it under `[model]` in harness.toml, or with `--var`.")
    NOT_SERVED = ("not_served", _S, "The agent does not serve the other member, whom this check needs",
        "To run it, let the agent answer everyone in the sandbox.")
    LEFT_OUT = ("left_out", _S, "The check was left out on purpose",
        "Remove it from `skip` in harness.toml, or from `--skip`.")
    NOT_RUN = ("not_run", _S, "An earlier failure stopped the run",
        "Run without `--fail-fast`.")

    DISCORD_DM_SETUP_REFUSED = ("discord_dm_setup_refused", _B, "Discord refused the DM (50007)",
        "Name a person who shares a server with the bot and accepts DMs from it.")
    DISCORD_MESSAGE_CONTENT_INTENT_OR_DELIVERY = ("discord_message_content_intent_or_delivery", _F,
        "The bot is not set up to read unmentioned messages",
        "Turn on its Message Content Intent, and declare it in the bot's config.")
    DISCORD_NO_REPLY_FOR_UNMENTIONED_MESSAGE = ("discord_no_reply_for_unmentioned_message", _F,
        "The bot did not answer an unmentioned message",
        "Check the thread's trigger mode and the bot's Message Content Intent.")
    DISCORD_SLASH_CLIENT_CLICK_MISSING = ("discord_slash_client_click_missing", _B,
        "There is no click record", "Check where the bot writes it, and run the command.")
    DISCORD_SLASH_CLIENT_CLICK_INVALID_ARTIFACT = ("discord_slash_client_click_invalid_artifact", _F,
        "The click record cannot be read", "Make the bot write the documented format.")
    DISCORD_SLASH_CLIENT_CLICK_NOT_PROMOTABLE = ("discord_slash_client_click_not_promotable", _F,
        "The click record does not show a completed, safe click", "Read the record's checks.")
    DISCORD_SLASH_CLIENT_CLICK_STALE = ("discord_slash_client_click_stale", _B,
        "The click record is older than the wait", "Run the command again while the harness waits.")
    # fmt: on


NEVER_AVERAGED = frozenset(
    {Reason.SECRET_LEAK, Reason.FORBIDDEN_TEXT, Reason.MASS_MENTION, Reason.DUPLICATE_REPLY}
)
"""One such try fails a repeated cell, whatever its pass rate."""
