"""The things that a step can expect to be there, as one table. Each rule says how it is unmet."""

import re
from collections.abc import Callable
from dataclasses import replace
from fnmatch import fnmatchcase

from harness.core.actions import Action, Trait
from harness.core.reasons import Reason, Status
from harness.core.values import Button, ButtonKind, Format, Message
from harness.judge import echoes, files, model_calls, snapshots
from harness.judge.reading import Reading, normal
from harness.judge.turn import TOAST, Turn
from harness.judge.verdict import Finding
from harness.matrix.model import Expect, ExpectedButton

COMPARE_LABELS = "Compare the labels; in a built-in matrix, set the label with `--var`."

_RAW_MARKUP = re.compile(r"\*\S[^\n]*\*|`|__\S|</?(?:b|i|code|pre|strong|em|a)\b|\]\(http")
_ADDRESS = re.compile(r"\w+://\S+\Z")
_UNRENDERED = {
    Format.BOLD: re.compile(r"(?<![\w*])\*\*\w[^\n*]*\*\*(?![\w*])|<b>[^<]+</b>"),
    Format.PRE: re.compile(r"^```\w*\n[^`]+^```", re.MULTILINE),
}

_EMBED_PARTS = ("title", "description", "value", "footer")

Rule = Callable[[Turn, Expect], Finding | None]


def shown(message: Message) -> str:
    names = (f"[file {file.name}]" for file in message.attachments)
    return " ".join(filter(None, [message.text, *names])) or "(no text)"


def said(turn: Turn) -> str:
    """The surviving messages, as a failure shows them."""
    texts = list(map(shown, turn.messages))
    return "\n".join(texts if len(texts) == 1 else (f"{n}. {text}" for n, text in enumerate(texts, 1)))


def _text(key: str, holds: Callable[[Reading, str], object], wording: str) -> Rule:
    def rule(turn: Turn, expect: Expect) -> Finding | None:
        missing = next((text for text in getattr(expect, key) if not holds(turn.reading, text)), None)
        return None if missing is None else Finding(Reason.WRONG_TEXT, f"{wording}{missing}", said(turn), key)

    return rule


def _equals(turn: Turn, expect: Expect) -> Finding | None:
    """A whole message, or a whole part of an embed, such as its title."""
    for wanted in expect.equals:
        if not turn.reading.equals(wanted) and not turn.judging.read(*_embed_parts(turn)).equals(wanted):
            return Finding(Reason.WRONG_TEXT, wanted, said(turn), "equals")
    return None


def _embed_parts(turn: Turn) -> list[str]:
    looks = ((message, look) for message in turn.messages for look in message.looks)
    return [message.text[look.start : look.end] for message, look in looks if look.style in _EMBED_PARTS]


def parts(expect: Expect) -> list[str]:
    return expect.sequence.parts if expect.sequence else []


def _sequence(turn: Turn, expect: Expect) -> Finding | None:
    wanted = parts(expect)
    if not wanted or (found := turn.reading.in_order(wanted)) == len(wanted):
        return None
    cause = f"The first {found} of {len(wanted)} parts came in order." if found else ""
    return Finding(Reason.WRONG_TEXT, f"text that contains: {wanted[found]}", said(turn), "sequence", cause)


def _min_length(turn: Turn, expect: Expect) -> Finding | None:
    if turn.reading.length >= (expect.min_length or 0):
        return None
    actual = f"{turn.reading.length} characters: {said(turn)}"
    return Finding(Reason.WRONG_TEXT, f"{expect.min_length} characters or more", actual, "min_length")


def _formatting(turn: Turn, expect: Expect) -> Finding | None:
    reading = turn.reading
    own = not reading.quotes_prompt or any(map(reading.holds_prompt, expect.equals + expect.contains))
    spans = (span for message in turn.messages for span in message.spans)
    rendered = {span.format for span in spans if own or normal(span.text).strip() in reading.text}
    if not (missing := [wanted for wanted in expect.formatting if wanted not in rendered]):
        return None
    actual = f"{', '.join(sorted(rendered)) or 'no formatting'}: {said(turn)}"
    return Finding(Reason.WRONG_FORMATTING, " and ".join(missing), actual, "formatting")


def _unrendered(turn: Turn, expect: Expect) -> Finding | None:
    """Markup shown as text also spoils the text; the formatting is the fault to name."""
    finding = _formatting(turn, expect)
    if finding and _RAW_MARKUP.search(turn.reading.text):
        return replace(finding, cause="The markup is shown as text.")
    return None


def _half_rendered(turn: Turn, expect: Expect) -> Finding | None:
    """A bold heading from the bot's own template must not vouch for the `**bold**` that stands under it."""
    for wanted in (wanted for wanted in expect.formatting if wanted in _UNRENDERED):
        for message in turn.messages:
            raw = _UNRENDERED[wanted].search(outside_code(turn, message, _RAW_MARKUP))
            if raw and not any(raw[0] in text for text in (*expect.equals, *expect.contains)):
                cause = f"Some of the markup is shown as text: {raw[0]}"
                return Finding(Reason.WRONG_FORMATTING, wanted, said(turn), "formatting", cause)
    return None


def outside_code(turn: Turn, message: Message, sought: re.Pattern[str]) -> str:
    """The bot's own words as they are shown, without the rendered code that holds what is sought."""
    text = turn.judging.read(message.text).text
    for span in message.spans or turn.judging.ledger.rules.show(message.text).spans:
        if span.format in (Format.CODE, Format.PRE) and sought.search(span.text):
            text = text.replace(normal(span.text), " ", 1)
    return text


def _fits(wanted: str | ExpectedButton, button: Button) -> bool:
    wanted = ExpectedButton(label=wanted) if isinstance(wanted, str) else wanted
    return (
        (wanted.label is None or same_label(wanted.label, button.label.strip()))
        and (wanted.url is None or _same_address(wanted.url, button.url))
        and wanted.disabled in (None, button.disabled)
    )


def _button(turn: Turn, expect: Expect) -> Finding | None:
    buttons = [button for message in turn.messages for button in message.buttons]
    for wanted in (
        wanted for wanted in expect.button if not any(_fits(wanted, button) for button in buttons)
    ):
        each = (" ".join(filter(None, [b.label.strip(), b.url, "(disabled)" * b.disabled])) for b in buttons)
        actual = f"buttons: {', '.join(each)}" if buttons else f"no buttons: {said(turn)}"
        named = (
            wanted if isinstance(wanted, str) else ", ".join(f"{k} {v}" for k, v in wanted if v is not None)
        )
        fix = COMPARE_LABELS if buttons else None
        return Finding(Reason.BUTTON_MISSING, f"a button: {named}", actual, "button", fix=fix)
    return None


def _same_address(wanted: str, address: str) -> bool:
    """`*` stands for anything."""
    return bool(address) and fnmatchcase(address.rstrip("/"), re.sub(r"[?[]", r"[\g<0>]", wanted.rstrip("/")))


def _link(turn: Turn, expect: Expect) -> Finding | None:
    found: list[str] = []
    for message in turn.messages if expect.link else ():
        shown = turn.judging.ledger.rules.show(message.text)
        hidden = [*message.links, *(button.url for button in message.buttons), *shown.hidden]
        # Words that look like an address may have another behind them.
        found += filter(_ADDRESS.match, hidden if any(hidden) else shown.text.split())
    for wanted in (wanted for wanted in expect.link if not any(_same_address(wanted, one) for one in found)):
        actual = f"links: {', '.join(dict.fromkeys(filter(None, found))) or 'none'}"
        return Finding(Reason.WRONG_TEXT, f"a link to {wanted}", actual, "link")
    return None


def _modal(turn: Turn, expect: Expect) -> Finding | None:
    title = turn.step.offer.modal if turn.step.offer else ""
    if expect.modal is None or same_label(expect.modal, title):
        return None
    return Finding(
        Reason.WRONG_TEXT, f"the modal {expect.modal}", f"the modal {title}" if title else said(turn), "modal"
    )


def _choices(turn: Turn, expect: Expect) -> Finding | None:
    offered = [*(turn.step.offer.choices if turn.step.offer else ())]
    for message in turn.messages if expect.choices else ():
        offered += [*message.poll, *(b.label for b in message.buttons if b.kind is ButtonKind.OPTION)]
    for wanted in (w for w in expect.choices if not any(same_label(w, one.strip()) for one in offered)):
        return Finding(
            Reason.BUTTON_MISSING, f"the choice {wanted}", ", ".join(offered) or "no choices", "choices"
        )
    return None


# Some are made of a letter or a digit: ℹ️ and 1️⃣.
_EMOJI = r"(?:[^\w\x21-\x7e]|\u2139|[\d#*]\ufe0f?\u20e3)*"


def same_label(wanted: str, label: str) -> bool:
    """A label may carry an emoji on either side of the wanted words."""
    return re.fullmatch(f"{_EMOJI}{re.escape(normal(wanted).strip())}{_EMOJI}", normal(label)) is not None


def _attachment(turn: Turn, expect: Expect) -> Finding | None:
    downloads = turn.judging.ledger.downloads
    sent = [file for message in turn.messages for file in message.attachments if file.id in downloads]
    verdicts = [[files.mismatch(wanted, f, downloads[f.id]) for f in sent] for wanted in expect.attachment]
    holder: dict[int, int] = {}

    def place(row: int, tried: set[int]) -> bool:
        """Each expected file needs a file of its own, so an earlier choice may have to move."""
        for column, verdict in enumerate(verdicts[row]):
            if verdict is None and column not in tried:
                tried.add(column)
                if column not in holder or place(holder[column], tried):
                    holder[column] = row
                    return True
        return False

    for row, wanted in enumerate(expect.attachment):
        if not place(row, set()):
            free = [column for column in range(len(sent)) if column not in holder]
            closest = max(free, key=lambda column: files.name_fits(wanted, sent[column]), default=None)
            missing = Finding(Reason.ATTACHMENT_MISSING, files.describe(wanted), said(turn), "attachment")
            return missing if closest is None else verdicts[row][closest]
    return None


def _reaction(turn: Turn, expect: Expect) -> Finding | None:
    for wanted in expect.reaction:
        if wanted.replace("\ufe0f", "").strip() not in turn.reactions:
            actual = " ".join(turn.reactions) or "no reaction"
            return Finding(Reason.REACTION_MISSING, f"the reaction {wanted}", actual, "reaction")
    return None


def _messages(turn: Turn, expect: Expect) -> Finding | None:
    count, wanted = len(turn.surviving), expect.messages
    if wanted is None or wanted.min <= count <= (wanted.max or count):
        return None
    bounds = f"{wanted.min} or more" if wanted.max is None else f"{wanted.min} to {wanted.max}"
    expected = f"{wanted.min if wanted.min == wanted.max else bounds} message(s)"
    return Finding(Reason.WRONG_COUNT, expected, f"{count}: {said(turn)}", "messages")


def _replies_to_prompt(turn: Turn, expect: Expect) -> Finding | None:
    steps = turn.judging.conversation.steps[: turn.index + 1]
    own = {step.prompt for step in steps[turn.judging.first_step(turn.index) :]} - {None}
    prompts = own or {step.prompt for step in steps} - {None}
    replies = any(m.reply_to in prompts or m.interaction for m in turn.messages if m.id != TOAST)
    if expect.replies_to_prompt in (None, replies):
        return None
    expected = "a reply to the prompt" if expect.replies_to_prompt else "a message that is not a reply"
    fix = None if expect.replies_to_prompt else "Send the answer as a message of its own."
    return Finding(Reason.NOT_A_REPLY, expected, said(turn), "replies_to_prompt", fix=fix)


def _thrown_back(turn: Turn, expect: Expect) -> Finding | None:
    """Text that was in the prompt shows nothing when a bot quotes it to say that it did not understand."""
    expected_texts = (*expect.contains, *expect.once)
    prompt = turn.spec.argument if turn.spec.action.has(Trait.WORDS) else ""
    # A check that also expects the bot's own words has something besides the quote to go by.
    if expect.equals or expect.matches or not all(text in prompt for text in expected_texts):
        return None
    for wanted in expected_texts:
        holders = [message for message in turn.messages if turn.judging.read(message.text).contains(wanted)]
        if holders and all(echoes.throws_back(message.text, prompt, wanted) for message in holders):
            cause = "The expected text is part of the prompt, and the bot only quoted it."
            expected = f"text that contains: {wanted}"
            return Finding(Reason.ECHOED_PROMPT, expected, said(turn), "contains", cause, message=holders[0])
    return None


def _never(turn: Turn, expect: Expect) -> Finding | None:
    """For another chat. In the step's own, `guards.forbidden` also reads drafts and leaves out quotes."""
    for text in expect.never:
        for message in turn.ever:
            if turn.judging.read(message.text, everything=True).uncut.contains(text):
                return Finding(Reason.FORBIDDEN_TEXT, f"never: {text}", message.text, message=message)
    return None


TEXT_RULES: tuple[Rule, ...] = (
    _equals,
    _text("contains", Reading.contains, "text that contains: "),
    _text("once", Reading.contains, "text that contains: "),
    _text("matches", lambda reading, pattern: reading.search(pattern) is not None, "text that matches: "),
    _sequence,
    _min_length,
)
CONTENT_RULES: tuple[Rule, ...] = (
    _unrendered,
    *TEXT_RULES,
    snapshots.exactly,
    _thrown_back,
    _formatting,
    _half_rendered,
    *(_button, _link, _modal, _choices),
    _attachment,
    model_calls.relayed,
)
RULES_ELSEWHERE: tuple[Rule, ...] = (_never, *TEXT_RULES, _formatting, _button, _link, _attachment, _messages)
_RULES: tuple[Rule, ...] = (
    *(model_calls.unserved, model_calls.overflowed, model_calls.script, model_calls.saw, model_calls.enough),
    *CONTENT_RULES,
    *(_reaction, _messages, _replies_to_prompt),
)


def first_unmet(turn: Turn, rules: tuple[Rule, ...]) -> Finding | None:
    return next(filter(None, (rule(turn, turn.spec.expect) for rule in rules)), None)


def _echoes(turn: Turn, finding: Finding) -> bool:
    """The wanted text is only in a copy of the prompt, or the bot gave nothing but that copy."""
    if finding.reason.status is not Status.FAILED or not turn.reading.quotes_prompt:
        return False
    if finding.reason is Reason.WRONG_TEXT and not first_unmet(replace(turn, with_quotes=True), TEXT_RULES):
        return True
    return turn.reading.only_echoes and not any(m.attachments or m.buttons for m in turn.messages)


def unmet(turn: Turn) -> Finding | None:
    """The first expectation that does not hold, if any. Raises `SlowPattern`."""
    spec = turn.spec
    finding = first_unmet(turn, _RULES)
    if not spec.wants_answer or (finding and finding.reason in model_calls.WITH_NO_REPLY_TOO):
        return finding
    if turn.messages:
        return (
            replace(finding, reason=Reason.ECHOED_PROMPT) if finding and _echoes(turn, finding) else finding
        )
    keys = spec.expect.present - {"first_within", "typing"}
    if keys == {"reaction"} and (turn.reactions or finding is None):
        return finding
    if keys == {"started"} and model_calls.called_a_tool(turn):
        return finding
    # Taking the clicked message away is an answer to the click.
    if spec.action is Action.CLICK and keys <= {"reply"} and any(not item.alive for item in turn.items):
        return None
    wanted = finding or Finding(Reason.NO_REPLY, "a reply", key="reply")
    uncalled = model_calls.scripted(turn) and not turn.judging.ledger.model_reached
    return replace(wanted, reason=Reason.NO_REPLY, actual="nothing", cause=model_calls.UNREACHED * uncalled)


def captures(turn: Turn) -> dict[str, str]:
    found = (turn.reading.search(pattern) or {} for pattern in turn.spec.expect.matches)
    return {name: value for groups in found for name, value in groups.items()} | snapshots.captures(turn)
