"""What the scripted model shows of a step: whether it was asked, what it was told, and what it answered."""

from fnmatch import fnmatchcase
from math import inf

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


def _calls(turn: Turn, upto: float) -> list[ModelCall]:
    """Prompts in a row may reach the model in one call, which belongs to the last of them."""
    steps = turn.judging.conversation.steps[turn.judging.first_step(turn.index) : turn.index + 1]
    return sorted(
        (call for step in steps for call in step.calls if call.at <= upto), key=lambda call: call.at
    )


def _answers(turn: Turn) -> list[tuple[float, ModelAnswered]]:
    ended = (call for call in turn.step.calls if call.answered_at <= turn.upto)
    return [(call.answered_at, call.answer) for call in ended if call.answer]


def _final(turn: Turn) -> tuple[float, ModelAnswered] | None:
    """The script's last answer, or with no script the latest."""
    answers = _answers(turn)
    if not scripted(turn):
        return answers[-1] if answers else None
    return next(((at, answer) for at, answer in answers if answer.script_used), None)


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
            return Finding(Reason.NO_REPLY, "word that the model failed", "none since it did", "reply")
    elif not answer.tool and not as_said.shows_words(answer.says, turn.messages, turn.reading):
        return Finding(Reason.NOT_AS_SAID, answer.says, turn.reading.uncut.text, "reply")
    return None


def relayed(turn: Turn, expect: Expect) -> Finding | None:
    if not expect.as_said:
        return None
    if not (final := _final(turn)):
        return _never_called(turn, "what the model said", "as_said")
    others = [f"{answer.says} {answer.arguments}" for _, answer in _answers(turn) if answer is not final[1]]
    besides = " ".join([*turn.judging.prompts, *others])
    if difference := as_said.first_difference(final[1].says, turn.messages, turn.reading.uncut, besides):
        cause = f"The first difference: {difference}"
        return Finding(Reason.NOT_AS_SAID, final[1].says, turn.reading.uncut.text, "as_said", cause)
    return None


def _holds(called: ModelCalled, wanted: str | SeenFile) -> bool:
    if isinstance(wanted, SeenFile):
        return any(fnmatchcase(kind, wanted.type) for told in called.messages for kind in told.files)
    return any(normal(wanted) in normal(told.text) for told in called.messages)


def _named(wanted: str | SeenFile) -> str:
    return wanted if isinstance(wanted, str) else f"a file of the type {wanted.type}"


def saw(turn: Turn, expect: Expect) -> Finding | None:
    calls = _calls(turn, turn.upto) if expect.model_saw else []
    for wanted in expect.model_saw:
        expected = f"the model to be sent: {_named(wanted)}"
        if not calls:
            return _never_called(turn, expected, "model_saw")
        if not any(_holds(call.called, wanted) for call in calls):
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


def overstepped(turn: Turn, now: float) -> Finding | None:
    """What no later event can mend. A call belongs to its step however late it comes."""
    expect, calls = turn.spec.expect, _calls(turn, now)
    for answer in (call.answer for call in calls if call.answer and call.answer.lacks_tool):
        # A tool that is named outright is one that the agent should have.
        named = any(line.calls and "{" not in line.calls for line in turn.spec.step.model)
        return Finding(Reason.SCRIPT_UNUSED if named else Reason.NO_TOOL, cause=answer.lacks_tool)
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
