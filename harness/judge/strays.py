"""Messages with no reply and no nonce, which only their lane and their timing tie to a conversation."""

from collections import defaultdict

from harness.core.values import Place
from harness.judge.ledger import Ledger
from harness.judge.records import Conversation, Post


def unanswered(conversation: Conversation, at: float) -> bool:
    """It was waiting at that time, and the bot never did anything about its last prompt."""
    if not conversation.steps:
        return False
    step = conversation.steps[-1]
    if not step.at < at <= conversation.last_busy or step.prompt is None or step.offer:
        return False
    answers = (post.revisions[-1].at for post in conversation.posts)
    reactions = (when for when, _ in conversation.reactions)
    return not any(when > step.at for when in (*answers, *reactions))


def meant_for_threads(ledger: Ledger, holder: Conversation) -> dict[Post, Conversation]:
    """Spare copies of an answer in a group, each with a thread of that group that was left without one.

    This is how a bot with a fixed answer looks when it leaves out the thread's id.
    """
    copies: dict[tuple[int, str], list[Post]] = defaultdict(list)
    for post in holder.posts:
        if post.message.lane.place is Place.GROUP and not post.anchored:
            copies[holder.step_of(post), post.message.text].append(post)
    meant: dict[Post, Conversation] = {}
    for (_, text), posts in copies.items():
        served = {thread for post, thread in meant.items() if post.message.text == text}
        for post in posts[1:]:
            thread = next((each for each in _waiting_threads(ledger, post) if each not in served), None)
            if thread is None:
                break
            meant[post] = thread
            served.add(thread)
    return meant


def _waiting_threads(ledger: Ledger, post: Post) -> list[Conversation]:
    group = post.message.lane
    return [
        each
        for each in ledger.conversations.values()
        if unanswered(each, post.first.at) and each.steps[-1].lane != group == each.steps[-1].lane.parent
    ]


def may_be_meant_for(ledger: Ledger, conversation: Conversation, post: Post, *, specific: bool) -> bool:
    """Whether a message in another lane can be this conversation's answer, and not somebody else's.

    `specific`: it holds text that the conversation expects.
    """
    if post.anchored or post.disowned:
        return False
    holder, at = post.owner, post.first.at
    if holder and (thread := meant_for_threads(ledger, holder).get(post)):
        return thread is conversation
    if holder:
        prompts = sum(step.prompt is not None for step in holder.steps)
        # An answer that the lane's own conversation was owed, or could still use, is its own.
        if at <= holder.last_busy or len(holder.posts) <= prompts:
            return False
    if post.message.lane == conversation.steps[-1].lane.parent:
        return True
    others = (each for each in ledger.conversations.values() if each is not conversation)
    contested = any(unanswered(each, at) for each in others)
    if holder is None:
        return specific or not contested
    return specific and not contested
