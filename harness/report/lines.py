"""One line of a chat as a reader would have seen it: a message with its edits, or some other event."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from itertools import groupby
from math import inf

from harness.core.values import Message
from harness.judge.records import Post
from harness.redact import scrub

_MOST_REVISIONS = 12


@dataclass(slots=True)
class ChatLine:
    """A message, or with no `message`, something else that happened."""

    at: float
    texts: list[str]
    """Every revision, oldest first."""
    message: Message | None = None
    deleted: bool = False
    reactions: list[str] = field(default_factory=list)
    trouble: bool = False
    """It tells of a refused call, a stack trace or an exit."""
    by_other: bool = False
    """The other member wrote it."""
    belongs_to: str = ""
    """Whose it is, if it is shown in a chat that it does not belong to."""
    posted_in: str = ""
    """Its chat, if that is not the one in which the check runs."""
    votes: Mapping[str, int] = field(default_factory=dict)
    """For each answer of its poll."""

    @property
    def text(self) -> str:
        return scrub(self.texts[-1])

    @property
    def earlier(self) -> list[str]:
        """A streamed answer has thousands of revisions, so its middle is left out."""
        texts, half = self.texts[:-1], _MOST_REVISIONS // 2
        if len(texts) > _MOST_REVISIONS:
            texts = [*texts[:half], f"[{len(texts) - _MOST_REVISIONS} more revisions]", *texts[-half:]]
        return [scrub(text) for text in texts]

    @property
    def edits(self) -> str:
        count = len(self.texts) - 1
        return f"edited {count} times" if count > 1 else "edited" * count

    @property
    def caption(self) -> str:
        parts = (
            "other member" if self.by_other else self.message and self.message.author.role.replace("_", " "),
            f"{self.at:.2f} s",
            f"in {self.posted_in}" if self.posted_in else None,
            f"belongs to {self.belongs_to}" if self.belongs_to else None,
            self.edits or None,
            self.deleted and "deleted",
            self.message and self.message.mass_mention and "pinged everyone or a role",
        )
        return " · ".join(part for part in parts if isinstance(part, str))

    @property
    def extras(self) -> list[str]:
        if self.message is None:
            return []
        files = (f"file: {file.name} ({file.size} bytes)" for file in self.message.attachments)
        buttons = (f"button: {button.label}" for button in self.message.buttons)
        cards = (f"{card.kind}: {card.text} {card.detail}".strip() for card in self.message.cards)
        menus = (f"menu of {menu.kind}: {menu.placeholder}" for menu in self.message.menus)
        reactions = (f"reaction: {emoji}" for emoji in self.reactions)
        return [scrub(text) for text in (*files, *cards, *menus, *buttons, *reactions)]


def line_of(post: Post) -> ChatLine:
    """A revision that reached us out of order stands before the one that the reader ends up with."""
    *earlier, last = post.revisions
    shown = [each.message for each in (*earlier, *post.overtaken, last) if not each.message.loading]
    texts = [text for text, _ in groupby(message.text for message in shown)] or [post.message.text]
    reactions: list[str] = []
    for event in post.reactions:
        if not event.removed:
            reactions.append(event.emoji)
        elif event.emoji in reactions:
            reactions[reactions.index(event.emoji)] += " (removed)"
    return ChatLine(
        post.first.at, texts, shown[-1] if shown else post.message, post.deleted_at < inf, reactions
    )
