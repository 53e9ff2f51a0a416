"""All that a step's answer showed at any time, in revisions and messages that are gone too."""

from collections.abc import Iterator
from math import inf

from harness.core.actions import Action
from harness.core.values import Message
from harness.judge.ledger import visible_text
from harness.judge.records import Post
from harness.judge.turn import Turn
from harness.matrix.checks import wants_answer


def revisions_of(post: Post) -> Iterator[tuple[Message, bool]]:
    """Each with whether it held a secret."""
    return ((revision.message, revision.leaks) for revision in (*post.revisions, *post.overtaken))


def all_of(message: Message) -> str:
    return "\n".join([visible_text(message), *message.links])


def late_posts(turn: Turn, upto: float) -> list[Post]:
    """What came once a later prompt had been sent, but replies to this one or was posted before that one."""
    later = turn.judging.conversation.steps[turn.index + 1 :]
    since = next((step.at for step in later if step.prompt is not None), inf)
    posts = () if turn.spec.step.overlap else turn.judging.conversation.posts
    late = (post for post in posts if since < post.first.at <= upto)
    return [
        p
        for p in late
        if turn.index == (turn.judging.conversation.step_of(p) if p.answers is None else p.answers)
    ]


def _shown_in_waits(turn: Turn, upto: float) -> Iterator[Message]:
    """Every revision during the waits that follow the step, unless they ask for an answer themselves."""
    judging = turn.judging
    for index, step in enumerate(
        judging.check.steps[turn.index + 1 : len(judging.conversation.steps)], turn.index + 1
    ):
        if turn.spec.step.overlap or step.action is not Action.WAIT or wants_answer(step):
            return
        yield from (revision.message for revision in judging.turn(index, upto).with_notices.revisions)


def ever_shown(turn: Turn, upto: float) -> list[str]:
    """Every text of the step's answer, however briefly it stood and in whatever order we heard of it."""
    messages = turn.ever + [message for post in late_posts(turn, upto) for message, _ in revisions_of(post)]
    messages += _shown_in_waits(turn, upto)
    return list(dict.fromkeys([*map(all_of, messages), *(draft for _, draft in turn.typing)]))
