"""A transcript as the chats that a reader would have seen, with what was edited or deleted. Private."""

from dataclasses import dataclass, field
from itertools import takewhile

from harness.core.actions import Action, By
from harness.core.chat_events import Deleted, Reacted, Seen, Typing
from harness.core.model import ModelAnswered, ModelCalled, Told
from harness.core.results import CellId
from harness.core.run_events import Acted, ConversationBegan, FoundElsewhere, Offered, StepBegan
from harness.core.sandbox_events import BotExited, BotRaised, HostRefused, Refused
from harness.core.transcript import Transcript
from harness.core.user_actions import Offer
from harness.core.values import Lane, Message, Platform, Role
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

    def revise(self, message: Message) -> None:
        if self.message and (message.edited or 0) < (self.message.edited or 0):
            # It came out of order, and is not what a reader ends up with.
            if message.text not in self.texts:
                self.texts.insert(-1, message.text)
        elif not message.loading:
            if self.message and self.message.loading:
                self.texts.clear()
            self.message = message
            if [message.text] != self.texts[-1:]:
                self.texts.append(message.text)

    def react(self, event: Reacted) -> None:
        if not event.removed:
            self.reactions.append(event.emoji)
        elif event.emoji in self.reactions:
            self.reactions[self.reactions.index(event.emoji)] += " (removed)"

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
        return [scrub(text) for text in (*files, *buttons, *(f"reaction: {r}" for r in self.reactions))]


@dataclass(slots=True)
class ShownChat:
    title: str
    platform: Platform
    cell: CellId | None = None
    conversation: str = ""
    lines: list[ChatLine] = field(default_factory=list)


def chats_of(transcript: Transcript) -> list[ShownChat]:
    """A message is shown with what it replies to, or else with the check that last held its lane."""
    chats: dict[str, ShownChat] = {}
    holders: dict[Lane, ShownChat] = {}
    lines: dict[tuple[int, int], tuple[ChatLine, ShownChat]] = {}
    drafts: dict[Lane, ChatLine] = {}
    by_nonce: dict[str, ShownChat] = {}
    by_call: dict[int, ShownChat] = {}
    last_sent: dict[str, tuple[Told, ...]] = {}
    by_other: dict[tuple[str, int], Lane] = {}
    others_prompts: set[tuple[int, int]] = set()
    platform = transcript.header.platform
    elsewhere = ShownChat(f"{platform}: outside any check", platform)

    def holder(lane: Lane) -> ShownChat:
        return holders.get(lane) or holders.get(lane.parent) or elsewhere

    def latest() -> ShownChat:
        """What names no lane is shown where something last happened."""
        return max(
            (chat for chat in chats.values() if chat.lines), key=lambda c: c.lines[-1].at, default=elsewhere
        )

    for entry in transcript.entries:
        if isinstance(entry.event, StepBegan) and entry.event.by is By.OTHER:
            by_other[entry.event.conversation, entry.event.step] = entry.event.lane
        match entry.event:
            case ConversationBegan(conversation=conversation, cell=cell, lanes=lanes, variables=variables):
                title = f"{cell.name} in {', '.join(map(str, lanes))}"
                title += ", run again alone" * entry.event.solo
                chats[conversation] = ShownChat(title, platform, cell, conversation)
                holders |= dict.fromkeys(lanes, chats[conversation])
                by_nonce[variables.get("nonce", conversation)] = chats[conversation]
            case StepBegan(conversation=conversation, action=action, text=text) if action is not Action.SEND:
                chats.get(conversation, elsewhere).lines.append(
                    ChatLine(entry.at, [f"{action} {text}".strip()])
                )
            case Acted(conversation=conversation, step=step) as acted if (conversation, step) in by_other:
                others_prompts |= {
                    (by_other[conversation, step].chat, id) for id in (acted.prompt or 0, *acted.album)
                }
            case FoundElsewhere(message=message):
                chat = next((each for nonce, each in by_nonce.items() if nonce in message.text), elsewhere)
                chat.lines.append(ChatLine(entry.at, [f"the bot wrote in its owner's DM: {message.text}"]))
            case Seen(message=message) if message.ref in lines:
                lines[message.ref][0].revise(message)
            case Seen(message=message):
                prompt = lines.get((message.lane.chat, message.reply_to or 0))
                chat = prompt[1] if prompt and _is_bot(message) else holder(message.lane)
                chat.lines.append(ChatLine(entry.at, [message.text], message))
                lines[message.ref] = (chat.lines[-1], chat)
                drafts.pop(message.lane, None)
            case Deleted(chat=where, id=id) if (where, id) in lines:
                lines[where, id][0].deleted = True
            case Reacted(chat=where, id=id) if (where, id) in lines:
                lines[where, id][0].react(entry.event)
            case Offered(conversation=conversation, offer=offer):
                chats.get(conversation, elsewhere).lines.append(ChatLine(entry.at, [offer_text(offer)]))
            case Typing(lane=lane, draft=draft) if draft:
                if lane not in drafts:
                    drafts[lane] = ChatLine(entry.at, [])
                    holder(lane).lines.append(drafts[lane])
                drafts[lane].texts.append(f"draft: {draft}")
            case Refused(call=call, error=error, lane=aimed_at):
                chat = holder(aimed_at) if aimed_at else latest()
                chat.lines.append(
                    ChatLine(entry.at, [f"the bot's call {call} was refused: {error}"], trouble=True)
                )
            case HostRefused(address=address):
                text = f"the bot's connection to {address} was refused"
                latest().lines.append(ChatLine(entry.at, [text], trouble=True))
            case ModelCalled() as called:
                by_call[called.call] = chat = by_nonce.get(called.nonce, elsewhere)
                if called.nonce:
                    chat.lines.append(ChatLine(entry.at, [_asked(called, last_sent.get(called.nonce, ()))]))
                    last_sent[called.nonce] = called.messages
            case ModelAnswered() as answer if by_call.get(answer.call, elsewhere) is not elsewhere:
                by_call[answer.call].lines.append(ChatLine(entry.at, [_answered(answer)]))
            case BotRaised(output=output):
                latest().lines.append(
                    ChatLine(entry.at, [f"the bot raised an error:\n{output}"], trouble=True)
                )
            case BotExited(code=code, output=output):
                latest().lines.append(
                    ChatLine(entry.at, [f"the bot exited with {code}\n{output}".strip()], trouble=True)
                )
    for ref in others_prompts & lines.keys():
        lines[ref][0].by_other = True
    return [chat for chat in (*chats.values(), elsewhere) if chat.lines]


def _asked(called: ModelCalled, before: tuple[Told, ...]) -> str:
    """Every message, but for those that the conversation's previous call began with too."""
    same = len(list(takewhile(lambda pair: pair[0] == pair[1], zip(before, called.messages, strict=False))))
    rows = [
        f"the model was sent {len(called.messages)} message(s)" + f", the first {same} as before" * bool(same)
    ]
    for told in called.messages[same:]:
        rows += [f"{told.role}: {told.text}", *(f"file: {kind}" for kind in told.files)]
    return "\n".join(rows)


def _answered(answer: ModelAnswered) -> str:
    parts = (
        answer.thinks and f"the model thought: {answer.thinks}",
        answer.says and f"the model said: {answer.says}",
        answer.tool and f"the model called {answer.tool}: {answer.arguments}",
        answer.fails and f"the model failed: {answer.fails}",
        answer.lacks_tool,
    )
    return "\n".join(filter(None, parts)) or "the bot hung up on the model"


def _is_bot(message: Message) -> bool:
    return message.author.role is Role.BOT


def offer_text(offer: Offer) -> str:
    modal = offer.modal and f"the modal “{offer.modal}” opened"
    choices = offer.choices and f"offered: {', '.join(offer.choices)}"
    return "; ".join(filter(None, (offer.text and f"the app showed: {offer.text}", modal, choices or "")))
