"""What the scripted model shows of a step: whether it was asked, what it was told, and what it answered."""

from dataclasses import replace
from fnmatch import fnmatchcase
from math import inf

from harness.core.actions import PASSIVE, By
from harness.core.model import ModelAnswered, ModelCalled
from harness.core.reasons import Reason
from harness.judge import as_said
from harness.judge.ever_shown import ever_shown
from harness.judge.reading import normal
from harness.judge.records import ModelCall
from harness.judge.turn import Turn
from harness.judge.verdict import Finding
from harness.matrix.model import Expect, SeenFile

UNREACHED = (
    "The bot has never called the scripted model. Set its model's base URL to $HARNESS_MODEL_URL; "
    "for a config file, fix the port with --model-port."
)
WITH_NO_REPLY_TOO = (Reason.NOT_SERVED, Reason.INVALID_REQUEST)
"""These say more than `no_reply` would."""


def _calls(turn: Turn, upto: float) -> list[ModelCall]:
    """Prompts in a row may reach the model in one call, which belongs to the last of them."""
    steps = turn.judging.conversation.steps[turn.judging.first_step(turn.index) : turn.index + 1]
    return sorted(
        (call for step in steps for call in step.calls if call.at <= upto), key=lambda call: call.at
    )


def _own_calls(turn: Turn) -> list[ModelCall]:
    """Those that this step's action caused. A step that only waits has those of the action before it."""
    index, first = turn.index, turn.judging.first_step(turn.index)
    while index > first and turn.judging.check.steps[index].action in PASSIVE:
        index -= 1
    return [call for call in _calls(turn, turn.upto) if call.called.step >= index]


def _answers(turn: Turn) -> list[tuple[float, ModelAnswered]]:
    ended = (call for call in turn.step.calls if call.answered_at <= turn.upto)
    return [(call.answered_at, call.answer) for call in ended if call.answer]


def _final(turn: Turn) -> tuple[float, ModelAnswered] | None:
    """The script's last answer, or with no script the latest."""
    answers = _answers(turn)
    if not scripted(turn):
        return answers[-1] if answers else None
    last_lines = [(at, answer) for at, answer in answers if answer.script_used]
    # An agent may get past a full context or the token limit, and then the model has more to say.
    recovered = [(at, answer) for at, answer in last_lines if not answer.fails]
    return next(iter(recovered or last_lines), None)


def _whole_text(turn: Turn, final: ModelAnswered) -> str:
    """An answer that stopped at the token limit, together with the rest that the agent asked for."""
    halves = [answer.says for _, answer in _answers(turn) if answer.fails == "length"]
    if halves and not final.says.startswith(halves[-1]):
        return halves[-1] + final.says
    return final.says


def scripted(turn: Turn) -> bool:
    return turn.judging.ledger.header.scripted_model and bool(turn.spec.step.model)


def still_open(turn: Turn) -> bool:
    return not turn.spec.step.overlap and any(c.answered_at > turn.upto for c in _calls(turn, turn.upto))


def last_activity(turn: Turn) -> float:
    return max((at for at, _ in _answers(turn)), default=-inf)


def finished_at(turn: Turn) -> float:
    """When the model had said its last word, so that no better answer is to come."""
    final = _final(turn) if scripted(turn) and not still_open(turn) else None
    return final[0] if final and final[1].says and not (final[1].fails or final[1].tool) else inf


def words_said(turn: Turn) -> list[str]:
    steps = turn.judging.conversation.steps
    return [call.answer.says for step in steps for call in step.calls if call.answer]


def _never_called(turn: Turn, expected: str, key: str) -> Finding:
    if turn.judging.ledger.model_reached or not turn.messages:
        return Finding(Reason.WRONG_CONTEXT, expected, "the model was not called for this prompt", key)
    return Finding(Reason.SCRIPT_UNUSED, expected, "no call", key, UNREACHED)


def _could_not_know(turn: Turn, answer: ModelAnswered, calls: list[ModelCall]) -> Finding | None:
    """A script must not make up for a history or a file that the agent lost."""
    judging, nonce = turn.judging, turn.judging.conversation.nonce
    files = (
        f"{file.name} {file.text}" for step in judging.check.steps[: turn.index + 1] for file in step.attach
    )
    sent = any(nonce in prompt for prompt in judging.prompts) or any("{nonce}" in file for file in files)
    if not sent or nonce not in answer.says or any(_holds(call.called, nonce) for call in calls):
        return None
    cause = "The script says the nonce, which a real model could not have known from what it was sent."
    return Finding(Reason.WRONG_CONTEXT, f"the model to be sent: {nonce}", "it was not", cause=cause)


def _other_lanes(turn: Turn) -> list[str]:
    """The nonces of the conversations that run beside this one, to show that they are kept apart."""
    check, own = turn.judging.check.table, turn.judging.conversation
    if check.lanes in (1, "all") or not check.guards.wrong_place:
        return []
    return [other.nonce for other in turn.judging.ledger.conversations.values() if own.runs_beside(other)]


def unserved(turn: Turn, expect: Expect) -> Finding | None:
    """A step that asks only what the model never sees from the other member needs that member served."""
    step = turn.spec.step
    applies = step.actor is By.OTHER and step.expect.given == {"model_never_saw"}
    if applies and turn.judging.ledger.model_reached and not _calls(turn, turn.upto):
        cause = "The model was not called for the other member's prompt."
        return Finding(Reason.NOT_SERVED, "a call of the model", cause=cause)
    return None


def overflowed(turn: Turn, expect: Expect) -> Finding | None:
    """A request that is too long is no fault if a shorter one follows, or if the script ends with it."""
    answers = [answer for _, answer in _answers(turn)]
    if not answers or answers[-1].fails != "context" or any(answer.script_used for answer in answers):
        return None
    size = sum(len(told.text) for told in turn.step.calls[-1].called.messages)
    return Finding(
        Reason.INVALID_REQUEST,
        "a request that fits the model's context",
        f"one of {size:,} characters",
        cause="The model answered that its context was full, and the agent sent no smaller request.",
        fix="After that error, trim, summarise or reset the history. Cap the size of a tool's output too.",
    )


def called_a_tool(turn: Turn) -> bool:
    return any(answer.tool for _, answer in _answers(turn))


def script(turn: Turn, expect: Expect) -> Finding | None:
    if not scripted(turn) or (turn.spec.step.overlap and not turn.spec.wants_answer):
        return None
    if not (calls := _calls(turn, turn.upto)):
        return _never_called(turn, "a call of the model", "")
    # A step that goes on while the bot works need only have set the script going.
    if turn.spec.step.overlap and _answers(turn):
        return None
    if not (final := _final(turn)):
        cause = (
            "The agent hung up before the model had answered, or did not call it again, "
            "as it must with a tool's output or after a failure."
        )
        return Finding(
            Reason.WRONG_CONTEXT, "the whole script to be used", f"{len(calls)} call(s)", cause=cause
        )
    at, answer = final
    if unknown := _could_not_know(turn, answer, calls):
        return unknown
    if not expect.reply:
        return None
    if answer.fails:
        new = (i.message for i in turn.surviving if i.revisions and i.revisions[-1].at > at - answer.ago)
        # The half of an answer that was cut does not say that it was.
        half = "".join(as_said.words(answer.says))
        if not any("".join(as_said.words(message.text)) not in half or not half for message in new):
            expected = "the rest of the answer, or a message that says the model failed"
            actual = (
                "only the part that the model had said" if turn.messages else "no message since it failed"
            )
            fix = "When the model fails or stops early, tell the user so, or ask the model to go on."
            return Finding(Reason.NO_REPLY, expected, actual, "reply", fix=fix)
    elif not answer.tool and not as_said.shows_words(_whole_text(turn, answer), turn.messages, turn.reading):
        return Finding(Reason.NOT_AS_SAID, _whole_text(turn, answer), turn.reading.uncut.text, "reply")
    return None


def relayed(turn: Turn, expect: Expect) -> Finding | None:
    if not expect.as_said:
        return None
    if not (final := _final(turn)):
        return _never_called(turn, "what the model said", "as_said")
    others = [answer for _, answer in _answers(turn) if answer is not final[1] and answer.fails != "length"]
    arguments = [arguments for answer in others for _, arguments in answer.tool_calls]
    besides = " ".join([*turn.judging.prompts, *(answer.says for answer in others), *arguments])
    said = _whole_text(turn, final[1])
    if difference := as_said.first_difference(said, turn.messages, turn.reading.uncut, besides):
        cause = f"The first difference: {difference}"
        return Finding(Reason.NOT_AS_SAID, said, turn.reading.uncut.text, "as_said", cause)
    return None


def _holds(called: ModelCalled, wanted: str | SeenFile) -> bool:
    if isinstance(wanted, SeenFile):
        return any(fnmatchcase(kind, wanted.type) for told in called.messages for kind in told.files)
    return any(normal(wanted) in normal(told.text) for told in called.messages)


def _named(wanted: str | SeenFile) -> str:
    return wanted if isinstance(wanted, str) else f"a file of the type {wanted.type}"


def _without_history(turn: Turn, called: ModelCalled) -> ModelCalled:
    """Without the messages that the model was already sent for the conversation's earlier steps."""
    earlier = turn.judging.conversation.steps[: called.step]
    known = {told for step in earlier for call in step.calls for told in call.called.messages}
    return replace(called, messages=tuple(told for told in called.messages if told not in known))


def saw(turn: Turn, expect: Expect) -> Finding | None:
    calls = _own_calls(turn) if expect.model_saw else []
    for wanted in expect.model_saw:
        expected = f"the model to be sent: {_named(wanted)}"
        if not calls:
            return _never_called(turn, expected, "model_saw")
        sent = [call.called for call in calls]
        # That a quoted message is in the history does not show that the agent read the quote.
        if isinstance(wanted, str) and normal(wanted) in normal(turn.spec.quotes):
            sent = [_without_history(turn, called) for called in sent]
        if not any(_holds(called, wanted) for called in sent):
            newest = [told.text for told in calls[-1].called.messages if told.role == "user"][-1:]
            return Finding(
                Reason.WRONG_CONTEXT, expected, f"the user's turn was: {''.join(newest)}", "model_saw"
            )
    return None


def enough(turn: Turn, expect: Expect) -> Finding | None:
    """That it saw nothing wrong shows little if it was never asked."""
    least = (
        expect.model_calls.min
        if expect.model_calls
        else int(bool(expect.model_never_saw and turn.spec.wants_answer))
    )
    if least and (count := len(_calls(turn, turn.upto))) < least:
        expected, key = (
            f"{least} call(s) of the model",
            "model_calls" if expect.model_calls else "model_never_saw",
        )
        return (
            Finding(Reason.WRONG_CONTEXT, expected, str(count), key)
            if count
            else _never_called(turn, expected, key)
        )
    return None


def _invalid(answer: ModelAnswered) -> Finding:
    cause = f"The turn at fault is marked:\n{answer.invalid_turns}" if answer.invalid_turns else ""
    return Finding(
        Reason.INVALID_REQUEST, "a request that the provider accepts", f"400: {answer.invalid}", cause=cause
    )


def _lacks_tool(turn: Turn, answer: ModelAnswered) -> Finding:
    """A tool that is named outright is one that the agent should have."""
    uses = [use for line in turn.spec.step.model for use in (line, *line.parallel)]
    named = any(use.calls and "{" not in use.calls for use in uses)
    return Finding(Reason.SCRIPT_UNUSED if named else Reason.NO_TOOL, cause=answer.lacks_tool)


def overstepped(turn: Turn, now: float) -> Finding | None:
    """What no later event can mend. A call belongs to its step however late it comes."""
    expect, calls = turn.spec.expect, _calls(turn, now)
    for answer in (call.answer for call in calls if call.answer):
        if answer.invalid:
            return _invalid(answer)
        if answer.lacks_tool:
            return _lacks_tool(turn, answer)
    if (count := expect.model_calls) and count.max is not None and len(calls) > count.max:
        return Finding(
            Reason.WRONG_CONTEXT, f"{count.max} call(s) of the model at most", str(len(calls)), "model_calls"
        )
    never = (*expect.model_never_saw, *_other_lanes(turn)) if calls else ()
    for wanted in (w for w in never if any(_holds(call.called, w) for call in calls)):
        expected = f"the model never to be sent: {_named(wanted)}"
        return Finding(Reason.WRONG_CONTEXT, expected, "it was", "model_never_saw")
    return _reasoning_shown(turn, now)


def thoughts(turn: Turn) -> list[str]:
    """The reasoning that `as_said` holds to be never shown."""
    answers = [answer for _, answer in _answers(turn)] if turn.spec.expect.as_said else []
    texts = (t for a in answers for t in (a.thinks, *(m[2] for m in as_said.REASONING.finditer(a.says))))
    return [text for text in texts if text]


def _reasoning_shown(turn: Turn, now: float) -> Finding | None:
    if not (private := thoughts(turn)):
        return None
    answers = [answer for _, answer in _answers(turn)]
    public = as_said.words(
        " ".join([*turn.judging.prompts, *(as_said.REASONING.sub(" ", a.says) for a in answers)])
    )
    shown = ever_shown(turn, now)
    for thought in filter(None, map(as_said.words, private)):
        parts = {" ".join(run) for run in as_said.runs_of(thought) or {tuple(thought)}}
        telling = [f" {part} " for part in parts if f" {part} " not in f" {' '.join(public)} "]
        for text in shown:
            if any(part in f" {' '.join(as_said.words(text))} " for part in telling):
                return Finding(Reason.NOT_AS_SAID, "the model's reasoning to stay hidden", text, "as_said")
    return None
