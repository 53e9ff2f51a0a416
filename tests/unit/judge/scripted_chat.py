"""Plays one check against a scripted bot in virtual time, doing what the judge asks as a run would."""

import hashlib
import heapq
import itertools
from dataclasses import replace

from harness.core import chat_events, run_events
from harness.core.actions import Action
from harness.core.results import CellId
from harness.core.transcript import Entry, Header
from harness.core.values import Attachment, Author, Environment, Lane, Message, Place, Platform, Role
from harness.files.media import sniff
from harness.judge.conversation import judge, judge_latest
from harness.judge.ledger import Ledger
from harness.judge.tries import judge_try
from harness.judge.turn import Judging
from harness.judge.verdict import Next, Pending, Settled
from harness.matrix.load import parse_matrix
from harness.matrix.resolve import Overrides, resolve

NONCE, CONTROL = "n0nceabcde", "c0ntrolxyz"
GROUP, THREAD, OTHER_THREAD = Lane(Place.GROUP, 1), Lane(Place.THREAD, 1, 35), Lane(Place.THREAD, 1, 36)
BOT, SENDER, PERSON = Author(10, Role.BOT), Author(11, Role.SENDER), Author(12, Role.PERSON, "pat")


def check_of(*steps, head=""):
    text = f'[[check]]\nname = "it"\ntimeout = 10\n{head}\n' + "".join(
        f"[[check.step]]\n{s}\n" for s in steps
    )
    return parse_matrix(text, "it.toml").checks[0]


class ScriptedChat:
    """The script's times count from the start of the step that it was called for."""

    def __init__(self, check, platform=Platform.DISCORD, person=None, first_id=100):
        self.check, self.now = check, 0.0
        self.ledger = Ledger(Header("0", platform, Environment.SANDBOX, person))
        self.entries, self.server, self.files = [], {}, {}
        self.prompt = self.notice = self.text = None
        self.prompts, self.toast, self.deaf = [], "", False
        self.plain, self._passed = False, []
        """Whether every step is judged again at each event."""
        self.limits = {}
        """By step: how long a rate limit holds its action up."""
        self._due, self._order, self._ids = [], itertools.count(), itertools.count(first_id)

    def record(self, event):
        self.now += 1e-6
        self.entries.append(Entry(self.now, event))
        self.ledger.add(self.entries[-1])

    def new_id(self):
        return next(self._ids)

    def at(self, delay, happen):
        heapq.heappush(self._due, (self.now + delay, next(self._order), happen))

    def event(self, delay, event):
        self.at(delay, lambda: self.record(event))

    def push(self, message):
        self.server[message.id] = message
        if not self.deaf:
            self.record(chat_events.Seen(message))

    def say(self, delay, text="", *, lane=THREAD, author=BOT, reply=False, file=None, **fields):
        """Returns a box that holds the message once it is posted."""
        box, reply_to = [], self.prompt if reply is True else reply or None
        if file:
            self.files[key := str(len(self.files))] = file[1]
            fields["attachments"] = (Attachment(key, file[0], file[2] if file[2:] else "", len(file[1])),)

        def post():
            box.append(Message(next(self._ids), lane, author, text, reply_to, **fields))
            self.push(box[0])

        self.at(delay, post)
        return box

    def edit(self, delay, box, text, **fields):
        self.at(
            delay, lambda: self.push(replace(self.server[box[0].id], text=text, edited=self.now, **fields))
        )

    def delete(self, delay, box):
        def remove():
            del self.server[box[0].id]
            if not self.deaf:
                self.record(chat_events.Deleted(1, box[0].id))

        self.at(delay, remove)

    def outage(self, start, end, *, lossless=False):
        self.at(start, lambda: (setattr(self, "deaf", not lossless), self.record(chat_events.GapOpened())))
        if end is not None:
            self.at(end, lambda: (setattr(self, "deaf", False), self.record(chat_events.GapClosed(lossless))))

    def _advance(self, until):
        if self._due and self._due[0][0] <= until:
            at, _, happen = heapq.heappop(self._due)
            self.now = max(self.now, at)
            happen()
            return True
        self.now = max(self.now, until)
        return False

    def _read(self, lane):
        began, there = self.now, [m for m in self.server.values() if m.lane == lane]
        for message in there:
            self.record(chat_events.Seen(message, from_history=True))
        self.record(run_events.HistoryRead(lane, 0, began, tuple(message.id for message in there)))

    def inspect(self, step):
        self.record(run_events.Inspected("1", step, self.now))

    def _download(self, file):
        data = self.files[file.id]
        digest, text = hashlib.sha256(data).hexdigest(), data.decode(errors="replace")
        self.record(run_events.Downloaded(file.id, len(data), digest, sniff(data), text))

    def _act(self, index, variables, scripts):
        nonce = CONTROL if self.check.is_control(index) else ""
        spec = resolve(self.check, index, {**variables, "nonce": nonce or NONCE}, Overrides())
        began = run_events.StepBegan("1", index, spec.action, THREAD, spec.argument, nonce)
        if spec.action is Action.CLICK:
            began = replace(began, subject=max(m.id for m in self.server.values() if m.buttons))
        if spec.action in (Action.CLICK, Action.SLASH) and self.ledger.header.platform is Platform.DISCORD:
            self.notice = next(self._ids)
            began = replace(began, by_person=True, notice=self.notice)
        self.record(began)
        if index in self.limits:
            self.record(chat_events.Throttled(self.limits[index]))
            until = self.now + self.limits[index]
            while self._advance(until):
                pass
        if spec.action is Action.SEND:
            self.text, self.prompt = f"<@10> {spec.argument}", next(self._ids)
            self.prompts.append(self.prompt)
            self.push(Message(self.prompt, THREAD, SENDER, self.text))
        if not began.by_person:
            self.record(
                run_events.Acted(
                    "1", index, self.prompt if spec.action is Action.SEND else None, toast=self.toast
                )
            )
        if index < len(scripts) and scripts[index]:
            scripts[index](self)

    def _follow(self, scripts):
        conversation = self.ledger.conversations["1"]
        for _ in range(100_000):
            judging = Judging(self.ledger, conversation, self.check)
            verdict = (
                judge(judging, self.now) if self.plain else judge_latest(judging, self.now, self._passed)
            )
            if isinstance(state := verdict.state, Next):
                self._act(verdict.step, state.variables, scripts)
            elif isinstance(state, Pending):
                for lane in state.history:
                    self._read(lane)
                for _, file in state.downloads:
                    self._download(file)
                if state.inspect:
                    self.inspect(verdict.step)
                elif not state.history and not state.downloads:
                    assert state.until < float("inf"), "a wait with no deadline"
                    self._advance(state.until + 1e-6)
            else:
                if conversation.steps[-1].ended_at is None:
                    self.record(run_events.StepEnded("1", len(conversation.steps) - 1))
                if not isinstance(state, Settled):
                    return
        raise AssertionError("the judge never decided")

    def play(self, *scripts, run_goes_on=0.0):
        cell = CellId(self.ledger.header.platform, Place.THREAD, "it", "it", "")
        self.record(run_events.ConversationBegan("1", cell, 0, (THREAD,), {"nonce": NONCE}))
        self._follow(scripts)
        end = self.now + run_goes_on
        while self._advance(end):
            pass
        self._read(THREAD)
        self._follow(scripts)
        self.record(run_events.RunEnded())
        return self.result(self.ledger)

    def result(self, ledger, check=None):
        return judge_try(ledger, [ledger.conversations["1"]], check or self.check, ledger.ended_at)


def play(steps, *scripts, head="", platform=Platform.DISCORD, run_goes_on=0.0):
    check = check_of(*([steps] if isinstance(steps, str) else steps), head=head)
    return ScriptedChat(check, platform).play(*scripts, run_goes_on=run_goes_on)


def verdict(steps, *scripts, **options):
    result = play(steps, *scripts, **options)
    return result.reason or result.status


def says(*texts, **fields):
    return lambda bot: [bot.say(0.1 * n, text, **fields) for n, text in enumerate(texts, 1)]
