"""Names another member's press as the cause, when a later step fails because the bot acted on it."""

from dataclasses import replace
from math import inf

from harness.core.actions import PASSIVE, Action, By
from harness.core.reasons import Reason
from harness.judge.records import Conversation, StepRecord
from harness.judge.verdict import Finding

_CONSEQUENCES = (Reason.BUTTON_MISSING, Reason.WRONG_CONTEXT, Reason.FORBIDDEN_TEXT)


def explain(conversation: Conversation, index: int, finding: Finding) -> Finding:
    if finding.reason not in _CONSEQUENCES:
        return finding
    for step in conversation.steps[: index + 1]:
        began = step.began
        is_press = began.action is Action.CLICK and began.by is By.OTHER and step.acted
        if is_press and (effect := _effect(conversation, step)):
            cause = (
                f"A stranger's press was accepted: another member pressed “{began.text}” in step "
                f"{began.step + 1}, and the bot then {effect}."
            )
            fix = "If that member must not decide, check who pressed the button before acting on it."
            return replace(finding, cause=f"{cause}\n{finding.cause}".strip(), fix=fix)
    return finding


def _effect(conversation: Conversation, press: StepRecord) -> str:
    """What the bot did between the press and the next thing that anybody did."""
    later = conversation.steps[press.began.step + 1 :]
    until = next((step.at for step in later if step.began.action not in PASSIVE), inf)
    for call in (call for step in conversation.steps for call in step.calls):
        if press.at < call.at < until and [told.role for told in call.called.messages[-1:]] == ["tool"]:
            return "went on with the tool call that was waiting"
    for post in conversation.posts:
        if post.message.id == press.began.subject:
            buttons = post.as_of(until).buttons if post.deleted_at >= until else ()
            if not any(button.pressable for button in buttons):
                return "took the buttons away"
    return ""
