"""A transcript folded into conversations, one entry at a time.

A message belongs to a conversation by what it replies to, else by the nonce in it, else by its lane. Events
may come twice and out of order, and a reply may come before we learn the id of its prompt, so a
message is assigned again whenever more is known.
"""

import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from math import inf

from harness.core import chat_events, model, run_events, sandbox_events
from harness.core.actions import Action, Trait
from harness.core.http import HttpCalled
from harness.core.platforms import RULES
from harness.core.transcript import Entry, Header
from harness.core.user_actions import Offer
from harness.core.values import Lane, Message, Role
from harness.judge import errors
from harness.judge.incidents import LONGEST_DELAY, Incident, Incidents, Trouble
from harness.judge.interactions import refusal
from harness.judge.other_chats import OtherChats
from harness.judge.records import Conversation, Gap, ModelCall, Post, Revision, StepRecord

# The shape of every nonce, so that finding them costs the same however many cells a run has.
_NONCE = re.compile(r"(?=([a-z][0-9][a-z0-9]{8}))")

Ref = tuple[int, int]


def visible_text(message: Message) -> str:
    labels = [button.label for button in message.buttons]
    return "\n".join([message.text, *labels, *(file.name for file in message.attachments)])


class Ledger:
    def __init__(self, header: Header, entries: Iterable[Entry] = ()) -> None:
        self.header, self.rules = header, RULES[header.platform]
        self.conversations: dict[str, Conversation] = {}
        self.all_posts: dict[Ref, Post] = {}
        """Everybody's messages."""
        self.posts: dict[Ref, Post] = {}
        """Those of the bot under test."""
        self.posts_in: dict[Lane, list[Post]] = defaultdict(list)
        self.others: dict[Ref, Message] = {}
        """The latest revision of each message by anybody else."""
        self.heard_at: dict[Ref, float] = {}
        self.others_in: dict[Lane, list[tuple[float, Message]]] = defaultdict(list)
        self.vanished: dict[int, list[tuple[float, int]]] = defaultdict(list)
        """By chat: when we learned that a message we had not seen was deleted, and its id."""
        self.downloads: dict[str, run_events.Downloaded] = {}
        self.gaps: list[Gap] = []
        self.first_typing_at = inf
        self.chat_gaps: dict[int, list[Gap]] = defaultdict(list)
        """Those that hide the events of one chat only."""
        """By chat."""
        self.reads: dict[Lane, list[tuple[float, run_events.HistoryRead]]] = defaultdict(list)
        self.throttles: dict[Lane | None, list[tuple[float, float]]] = defaultdict(list)
        self.ended_at = inf
        self.switches: tuple[str, ...] | None = None
        """Known only in the sandbox."""
        self.incidents = Incidents(shared_bot=header.shared_bot)
        self.found_elsewhere: list[tuple[float, Message, Conversation | None]] = []
        self.exits: list[tuple[float, sandbox_events.BotExited]] = []
        self.starts: list[float] = []
        """Each time that the sandbox had started the bot."""
        self.commands: tuple[str, ...] = ()
        """Those that the bot has registered. Known only in the sandbox."""
        self.stalls: list[tuple[float, run_events.FellBehind]] = []
        self.model_reached = False
        self.invalid_side_calls: list[model.ModelAnswered] = []
        """Requests that the model refused, and that belong to no check."""
        self.pins: list[tuple[float, sandbox_events.PinChanged]] = []
        """Known only in the sandbox."""
        self.other_chats = OtherChats()
        self._members: dict[int, Conversation] = {}
        self._calls: dict[int, tuple[Conversation, ModelCall]] = {}
        self._solo: list[Conversation] | None = None
        self.bot_down: sandbox_events.BotExited | None = None
        self._holders: dict[Lane, list[Conversation]] = defaultdict(list)
        self._nonces: dict[str, Conversation] = {}
        self._prompts: dict[Ref, tuple[Conversation, int]] = {}
        self._unclaimed: dict[Ref, list[Post]] = defaultdict(list)
        self._unclaimed_reactions: dict[Ref, list[tuple[float, chat_events.Reacted]]] = defaultdict(list)
        self._near: dict[Post, Conversation] = {}
        self._deleted: dict[Ref, float] = {}
        self._newest: dict[int, int] = defaultdict(int)
        self._leaking = False
        for entry in entries:
            self.add(entry)

    def add(self, entry: Entry) -> list[Conversation]:
        """Returns the conversations whose verdict this may change."""
        at, leaks, self._leaking = entry.at, self._leaking, False
        match event := entry.event:
            case chat_events.Seen():
                return self._see(at, event, leaks)
            case chat_events.Deleted(chat, id):
                return self._delete(at, (chat, id))
            case chat_events.Typing() if event.author.role is Role.BOT:
                self.first_typing_at = min(self.first_typing_at, at)
                if conversation := self._holder(self.home(event.lane)):
                    conversation.typing.append((at, event, leaks))
                    return [conversation]
            case chat_events.Reacted():
                if post := self.all_posts.get((event.chat, event.id)):
                    post.reactions.append(event)
                return self._react(at, event)
            case run_events.FoundElsewhere(message):
                named = (self._nonces.get(nonce) for nonce in _NONCE.findall(message.text))
                self.found_elsewhere.append((at, message, next(filter(None, named), None)))
            case chat_events.Throttled(seconds, lane):
                self.throttles[lane].append((at, at + seconds))
            case chat_events.GapOpened() | chat_events.GapClosed():
                self._note_gap(at, event)
                return self._holding()
            case chat_events.PolledLate(chat, ago):
                self.chat_gaps[chat].append(Gap(at - ago, at, at))
                return self._holding()
            case run_events.FellBehind():
                self.stalls.append((at, event))
            case run_events.SoloBegan():
                self._solo = []
            case run_events.SoloEnded():
                self._solo = None
            case run_events.Leaked():
                self._leaking = True
            case run_events.Downloaded():
                self.downloads[event.attachment] = event
            case run_events.HistoryRead():
                self._read(at, event)
            case run_events.RunEnded():
                self.ended_at = at
            case run_events.ConversationBegan():
                self._open(at, event)
            case run_events.StepBegan():
                self._begin(at, event)
            case run_events.Acted():
                self._act(at, event, leaks)
            case run_events.MemberChosen():
                self._choose_member(at, event)
            case run_events.PlaceWatched():
                self.other_chats.watch_place(at, self.conversations[event.conversation], event)
            case run_events.ActionRefused():
                self.conversations[event.conversation].steps[event.step].refused_as = event.state
            case run_events.Inspected():
                self.conversations[event.conversation].steps[event.step].inspections.append((at, event))
            case sandbox_events.MemberChanged() if event.member in self._members:
                self._members[event.member].memberships.append((at, event.membership))
                return [self._members[event.member]]
            case sandbox_events.PinChanged():
                self.pins.append((at, event))
            case HttpCalled() if event.nonce in self._nonces:
                self._nonces[event.nonce].http_calls.append((at, event))
                return [self._nonces[event.nonce]]
            case run_events.Offered():
                step = self.conversations[event.conversation].steps[event.step]
                step.offer, step.offered_at, step.leaks = event.offer, at, step.leaks or leaks
            case run_events.Unanswered():
                self.conversations[event.conversation].steps[event.step].unanswered_at = at
                return [self.conversations[event.conversation]]
            case sandbox_events.Switched():
                self.switches = event.names
            case sandbox_events.Refused() | sandbox_events.HostRefused() | sandbox_events.BotRaised():
                if not self.incidents.extend_trace(event):
                    self.incidents.add(self._incident(at, event))
                return self._holding()
            case sandbox_events.CommandsOffered(names):
                self.commands = names
            case sandbox_events.BotExited():
                self.exits.append((at, event))
                return self._exit(at, event)
            case sandbox_events.BotStarted():
                self.bot_down = None
                self.starts.append(at)
            case model.ModelCalled():
                self.model_reached = True
                if (asking := self._nonces.get(event.nonce)) and event.step < len(asking.steps):
                    self._calls[event.call] = (asking, call := ModelCall(at, event))
                    asking.steps[event.step].calls.append(call)
                    return [asking]
            case model.ModelAnswered() if event.call in self._calls:
                asking, call = self._calls.pop(event.call)
                call.answer, call.answered_at = event, at
                return [asking]
            case model.ModelAnswered() if event.invalid:
                self.invalid_side_calls.append(event)
            case run_events.ClickRecorded():
                self.conversations[event.conversation].steps[event.step].records.append((at, event))
            case run_events.StepEnded():
                self.conversations[event.conversation].steps[event.step].ended_at = at
            case run_events.Stopped():
                self.conversations[event.conversation].stopped = (at, event)
        return []

    def _holding(self) -> list[Conversation]:
        return [holders[-1] for holders in self._holders.values() if holders]

    def _incident(self, at: float, event: Trouble) -> Incident:
        """With the conversations that may have caused it."""
        if isinstance(event, sandbox_events.Refused) and event.lane:
            lane = self.home(event.lane)
            if (holder := self._holder(lane)) and holder.steps and holder.last_busy > at:
                return Incident(at, event, (holder,), certain=True)
        if self._solo is not None:
            return Incident(at, event, tuple(each for each in self._solo if each.steps), certain=True)
        begun = [each for each in self.conversations.values() if each.steps]
        if not begun and not (self.header.shared_bot and self.starts):
            return Incident(at, event, certain=True)
        if isinstance(event, sandbox_events.Refused) and event.lane:
            there = [each for each in begun if _may_have_called(each, self.home(event.lane))]
            # A message for a lane that no check has used, such as the owner's DM, may be any check's.
            begun = there if there or not errors.lost_a_message(event) else begun
        running = [each for each in begun if each.last_busy > at]
        ended = [each for each in begun if at - LONGEST_DELAY < each.last_busy <= at]
        ended.sort(key=lambda each: each.last_busy, reverse=True)
        nonces = _NONCE.findall(event.output) if isinstance(event, sandbox_events.BotRaised) else ()
        named = {self._nonces[nonce] for nonce in nonces if nonce in self._nonces}
        if len(named) == 1 and named <= set(running or ended):
            return Incident(at, event, tuple(named), certain=True)
        return Incident(at, event, tuple(running), tuple(ended))

    def _exit(self, at: float, event: sandbox_events.BotExited) -> list[Conversation]:
        """It is laid to the conversations that were under way, or else to the last one."""
        self.bot_down, latest = event, max((c.last_busy for c in self._holding()), default=inf)
        blamed = [conversation for conversation in self._holding() if conversation.last_busy == latest]
        for conversation in blamed:
            conversation.exited = conversation.exited or (at, event)
        return blamed

    def owner_of(self, post: Post) -> Conversation | None:
        """For anybody's message. A person's belongs to the step that sent it, or to its lane's holder."""
        message = post.message
        if message.ref in self.posts:
            return post.owner or self.other_chats.claimed.get(post)
        if prompt := self._prompts.get(message.ref):
            return prompt[0]
        held = reversed(self._holders.get(self.home(message.lane), ()))
        return next((conversation for conversation in held if conversation.at < post.first.at), None)

    def step_that_sent(self, ref: Ref) -> StepRecord | None:
        conversation, index = self._prompts.get(ref, (None, 0))
        return conversation.steps[index] if conversation else None

    def knows(self, ref: Ref) -> bool:
        return ref in self.posts or ref in self.others

    def home(self, lane: Lane) -> Lane:
        """A Discord thread that was started from a prompt has the prompt's id, and counts as its place."""
        started = self._started_from(lane)
        return started[0].steps[started[1]].lane if started else lane

    def _started_from(self, lane: Lane) -> tuple[Conversation, int] | None:
        if not self.rules.threads_start_from_messages or lane.thread is None:
            return None
        # A command is no message, so the response to it stands in for the prompt.
        post = self.posts.get((lane.chat, lane.thread))
        if post and post.message.interaction and post.owner and post.answers is not None:
            return post.owner, post.answers
        return self._prompts.get((lane.chat, lane.thread))

    def _holder(self, lane: Lane, message: int | None = None) -> Conversation | None:
        held = reversed(self._holders.get(lane, ()))
        return next((s for s in held if message is None or message > s.floors[lane.chat]), None)

    def _note_gap(self, at: float, event: chat_events.GapOpened | chat_events.GapClosed) -> None:
        gaps = self.gaps if event.chat is None else self.chat_gaps[event.chat]
        gap = next((gap for gap in reversed(gaps) if gap.closed == inf), None)
        if gap is None:
            gap = Gap(at - event.ago if isinstance(event, chat_events.GapOpened) else at, at)
            gaps.append(gap)
        if isinstance(event, chat_events.GapClosed):
            gap.closed, gap.lossless = at, event.lossless

    def _open(self, at: float, event: run_events.ConversationBegan) -> None:
        for lane, newest in zip(event.lanes, event.newest, strict=False):
            self._newest[lane.chat] = max(self._newest[lane.chat], newest)
        conversation = Conversation(at, event, {lane.chat: self._newest[lane.chat] for lane in event.lanes})
        self.conversations[event.conversation] = self._nonces[conversation.nonce] = conversation
        conversation.previous = self._holder(event.lanes[0])
        if self._solo is not None:
            self._solo.append(conversation)
            self.incidents.ran_alone.add(conversation.try_key)
        for lane in event.lanes:
            self._holders[lane].append(conversation)

    def _choose_member(self, at: float, event: run_events.MemberChosen) -> None:
        conversation = self._members[event.id] = self.conversations[event.conversation]
        began, conversation.member = conversation.began, event
        lanes = (*began.lanes, event.dm) if event.uses_dm else began.lanes
        conversation.began = replace(began, lanes=lanes, variables=event.variables | began.variables)
        if event.uses_dm:
            conversation.floors[event.dm.chat] = event.newest
            self._holders[event.dm].append(conversation)
        else:
            is_new = self.switches is not None
            self.other_chats.watch(at, conversation, event.dm, self._newest[event.dm.chat], is_extra=is_new)

    def _begin(self, at: float, event: run_events.StepBegan) -> None:
        conversation = self.conversations[event.conversation]
        conversation.steps.append(StepRecord(at, event, places=self.other_chats.places_of(event)))
        if self.bot_down and event.action is not Action.HOOK:
            conversation.exited = conversation.exited or (at, self.bot_down)
        if event.nonce:
            self._nonces[event.nonce] = conversation
        # With no second bot, the responder's own token posts our instructions.
        if event.notice is not None:
            ref = (event.lane.chat, event.notice)
            if notice := self.posts.pop(ref, None):
                self._release(notice)
                self.posts_in[notice.message.lane].remove(notice)
            self._deleted[ref] = -inf

    def _act(self, at: float, event: run_events.Acted, leaks: bool) -> None:
        conversation = self.conversations[event.conversation]
        step = conversation.steps[event.step]
        step.acted, step.acted_at, step.leaks = event, at, step.leaks or leaks
        if event.toast:
            step.offer, step.offered_at = Offer(event.toast), at
        if event.prompt is None:
            return
        if event.step == 0 and step.began.action is not Action.RECALL:
            conversation.floors[step.lane.chat] = event.prompt
        for ref in ((step.lane.chat, id) for id in (event.prompt, *event.album)):
            self._prompts.setdefault(ref, (conversation, event.step))
            self._newest[ref[0]] = max(self._newest[ref[0]], ref[1])
            recent = (post for post in conversation.posts if not event.step or post.first.at >= step.at)
            for post in dict.fromkeys([*recent, *self._unclaimed.pop(ref, ())]):
                self._assign(post)
            for reacted_at, reaction in self._unclaimed_reactions.pop(ref, ()):
                self._react(reacted_at, reaction)

    def _react(self, at: float, event: chat_events.Reacted) -> list[Conversation]:
        """The bot's reaction to a prompt is a part of its answer."""
        if event.author.role is not Role.BOT:
            return []
        if prompt := self._prompts.get((event.chat, event.id)):
            prompt[0].reactions.append((at, event))
            return [prompt[0]]
        self._unclaimed_reactions[event.chat, event.id].append((at, event))
        return []

    def _read(self, at: float, event: run_events.HistoryRead) -> None:
        self.reads[event.lane].append((at, event))
        if event.present is not None:
            present = set(event.present)
            for post in self.posts_in[event.lane]:
                message = post.message
                if message.id > event.after and message.id not in present and post.first.at < event.began:
                    post.found_gone = post.found_gone or post.deleted_at == inf
                    self._delete(at, message.ref)

    def _delete(self, at: float, ref: Ref) -> list[Conversation]:
        if ref not in self._deleted and not self.knows(ref):
            self.vanished[ref[0]].append((at, ref[1]))
        at = self._deleted.setdefault(ref, at)
        if post := self.all_posts.get(ref):
            post.deleted_at = at
        return [post.owner] if post and post.owner else []

    def _see(self, at: float, event: chat_events.Seen, leaks: bool) -> list[Conversation]:
        message, ref = event.message, event.message.ref
        self._newest[ref[0]] = max(self._newest[ref[0]], message.id)
        post = self.all_posts.get(ref)
        if post is None:
            post = self.all_posts[ref] = Post(
                [], deleted_at=at if self._deleted.get(ref, -inf) > -inf else inf
            )
        is_news = post.revise(Revision(at, message, event.from_history, leaks))
        if message.author.role is not Role.BOT or self._deleted.get(ref) == -inf:
            if ref not in self.others:
                self.others_in[message.lane].append((at, message))
                self.heard_at[ref] = at
            self.others[ref] = message
            return []
        if not is_news:
            return []
        if ref not in self.posts:
            self.posts[ref] = post
            self.posts_in[message.lane].append(post)
        latest = next(reversed(self.conversations.values()), None)
        if self.other_chats.claim(post, self._holder(message.lane), latest):
            watcher = self.other_chats.claimed[post]
            return [watcher] if watcher else []
        before = post.owner
        crossed = self._assign(post)
        for follower in self._unclaimed.pop(ref, ()):
            self._assign(follower)
        return [conversation for conversation in (before, post.owner, *crossed) if conversation]

    def _release(self, post: Post) -> None:
        if post.owner:
            del post.owner.posts[post]
        elif near := self._near.pop(post, None):
            del near.nearby[post]
        post.owner, post.anchored, post.answers, post.disowned = None, False, None, ""

    def _nearest(self, post: Post) -> Conversation | None:
        """The latest conversation when the message came: in its lane, else its chat, else anywhere."""
        lane, earlier = post.message.lane, [h for hs in self._holders.values() for h in hs[-2:]]
        return max(
            (s for s in earlier if s.at < post.first.at and post.message.id > s.floors.get(lane.chat, 0)),
            key=lambda s: (lane in s.began.lanes, lane.chat in s.floors, s.at),
            default=None,
        )

    def _assign(self, post: Post) -> list[Conversation]:
        """Returns the other conversations that the message crosses."""
        message = post.message
        nonces = set(_NONCE.findall(visible_text(message))) & self._nonces.keys()
        named = {self._nonces[nonce] for nonce in nonces}
        if not post.anchored or (post.answers is None and (named or message.reply_to)):
            self._release(post)
            self._choose_owner(post, named, nonces)
            if post.owner:
                post.owner.posts[post] = None
            elif near := self._nearest(post):
                near.nearby[post], self._near[post] = None, near
        owner, lane = post.owner, self.home(message.lane)
        crossed = [other for other in named if owner and _crosses(owner, other, lane, owner in named)]
        for conversation in [*crossed, owner] if crossed and owner else ():
            conversation.crossed[post] = None
        return crossed

    def _choose_owner(self, post: Post, named: set[Conversation], nonces: set[str]) -> None:
        message = post.message
        lane = self.home(message.lane)
        target = None if message.reply_to is None else (lane.chat, message.reply_to)
        if message.interaction:
            self._match_interaction(post, self._holder(lane, message.id))
        elif target and target in self._prompts:
            (post.owner, post.answers), post.anchored = self._prompts[target], True
        elif target and target not in self.posts:
            post.disowned = "it replies to another message"
            self._unclaimed[target].append(post)
        elif target and (parent := self.posts[target]).anchored and not named - {parent.owner}:
            post.owner, post.anchored = parent.owner, True
        elif named:
            post.owner, post.anchored = max(named, key=lambda s: (lane in s.began.lanes, s.at)), True
            control = post.owner.steps[-1].began if post.owner.steps else None
            if control and control.nonce and control.nonce not in nonces:
                post.answers = control.step - 1
        elif started := self._started_from(message.lane):
            post.owner, post.anchored = started[0], True
        elif target and self.posts[target].disowned:
            post.disowned = "it continues an answer to another message"
            self._unclaimed[target].append(post)
        else:
            post.owner = self._holder(lane, message.id)
            if post.owner is None and lane.thread is not None:
                self._unclaimed[lane.chat, lane.thread].append(post)

    def _match_interaction(self, post: Post, conversation: Conversation | None) -> None:
        interaction = post.message.interaction
        post.disowned = "it answers somebody else's command or click"
        for step in reversed(conversation.steps if conversation else ()):
            if interaction and step.began.action.has(Trait.INTERACTION):
                if not (why := refusal(interaction, step.began, self.header.person)):
                    post.owner, post.answers, post.anchored, post.disowned = (
                        conversation,
                        step.began.step,
                        True,
                        "",
                    )
                    return
                post.disowned = why


def _may_have_called(conversation: Conversation, lane: Lane) -> bool:
    """A bot that leaves out a thread's id aims its call at the thread's parent."""
    return any(lane in (own, own.parent) for own in conversation.began.lanes)


def _crosses(owner: Conversation, other: Conversation, lane: Lane, has_own_nonce: bool) -> bool:
    at_once = other.last_busy > owner.at and owner.last_busy > other.at
    # A bot with one memory may mention another conversation. Only an isolation check forbids that.
    same_try = owner.runs_beside(other)
    return (
        other is not owner and at_once and lane not in other.began.lanes and (same_try or not has_own_nonce)
    )
