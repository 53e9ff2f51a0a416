"""Looking at what a step has brought about: the other member, the prompt, and the user's own hook."""

from harness.core.reasons import Reason
from harness.core.run_events import Inspected
from harness.core.sandbox_events import MemberChanged
from harness.errors import Blocked
from harness.judge.records import Conversation
from harness.matrix.model import Expect
from harness.run.action_targets import ChatSoFar
from harness.run.hooks import HookSaidNo
from harness.run.people import read_membership
from harness.run.platform_session import PlatformSession
from harness.run.request import HookCall


async def inspect(
    session: PlatformSession, conversation: Conversation, expect: Expect, call: HookCall
) -> None:
    """For the conversation's open step."""
    recording, began = session.recording, session.recording.now()
    membership = await read_membership(session, conversation) if expect.member else None
    last_known = [known for _, known in conversation.memberships[-1:]]
    # The sandbox tells of each change by itself.
    if membership and conversation.member and not session.context.sandbox and last_known != [membership]:
        recording.add(MemberChanged(conversation.member.id, membership))
    recording.add(
        Inspected(
            conversation.began.conversation,
            len(conversation.steps) - 1,
            began,
            membership,
            prompt=await _state_of_prompt(session, conversation) if expect.prompt else "",
            hook=expect.hook or "",
            hook_failure=await _hook_failure(session, expect.hook, call) if expect.hook else "",
        )
    )


async def _state_of_prompt(session: PlatformSession, conversation: Conversation) -> str:
    prompts = ChatSoFar(session.recording.ledger, conversation).prompts
    if not prompts:
        raise Blocked(Reason.PROMPT_REFUSED, "No prompt was posted, so none can be deleted or pinned.")
    prompt = prompts[0]
    history = await session.channel.history(prompt.lane, after=prompt.id - 1)
    if history is None:
        raise Blocked(Reason.UNSUPPORTED, "This sender cannot read what became of a prompt.")
    found = next((message for message in history if message.id == prompt.id), None)
    if found is None:
        return "deleted"
    return "pinned" if found.pinned else "still there, and not pinned"


async def _hook_failure(session: PlatformSession, name: str, call: HookCall) -> str:
    """A hook that cannot start, or that hangs, says nothing about the bot, and blocks the check."""
    try:
        await session.hooks[name](call)
    except HookSaidNo as failure:
        return failure.cause
    return ""
