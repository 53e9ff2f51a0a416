"""Every view gives each message the owner that the judge gave it."""

import re

from hypothesis import given
from hypothesis import strategies as st

from harness.core.actions import Action
from harness.core.chat_events import Deleted, Seen
from harness.core.reasons import Status
from harness.core.results import CellId, CellResult, TryResult
from harness.core.run_events import Acted, ConversationBegan, StepBegan, StepEnded
from harness.core.sandbox_events import BotRaised
from harness.core.transcript import Entry, Header, Transcript
from harness.core.values import Environment, Message, Place, Platform
from harness.judge.ledger import Ledger
from harness.page.cells import by_conversation, shown_cell
from harness.report.chats import chats_of
from harness.report.drawing import draw_chat
from tests.unit.judge.scripted_chat import BOT, GROUP, OTHER_THREAD, SENDER, THREAD

LANES = st.sampled_from([GROUP, THREAD, OTHER_THREAD])
WHICH = st.none() | st.integers(0, 9)
MOVES = st.lists(
    st.one_of(
        st.tuples(st.just("ask"), LANES),
        st.tuples(st.just("say"), LANES, WHICH, WHICH),
        st.tuples(st.just("end"), st.integers(0, 9)),
        st.tuples(st.just("delete"), st.integers(0, 9)),
    ),
    max_size=14,
)


class Talk:
    """Several checks, and a bot that answers them anywhere, by a reply, by a nonce or by neither."""

    def __init__(self):
        self.events, self.prompts, self.said = [], [], []

    def ask(self, lane):
        key, id = str(len(self.prompts)), 100 + len(self.events)
        cell = CellId(Platform.TELEGRAM, Place.ANY, f"check{key}", "it", "")
        self.events += [
            ConversationBegan(key, cell, 0, (lane,), {"nonce": f"n0nce{key:0>5}"}),
            StepBegan(key, 0, Action.SEND, lane, "hi"),
            Seen(Message(id, lane, SENDER, "hi")),
            Acted(key, 0, id),
        ]
        self.prompts.append(id)

    def say(self, lane, replying=None, naming=None):
        id = 100 + len(self.events)
        nonce = "" if naming is None else f" n0nce{naming:0>5}"
        reply_to = self.prompts[replying] if replying in range(len(self.prompts)) else None
        self.events.append(Seen(Message(id, lane, BOT, f"said{id}x{nonce}", reply_to)))
        self.said.append(id)

    def end(self, which):
        if which < len(self.prompts):
            self.events.append(StepEnded(str(which), 0))

    def delete(self, which):
        if which < len(self.said):
            self.events.append(Deleted(1, self.said[which]))

    @property
    def transcript(self):
        entries = tuple(Entry(at, event) for at, event in enumerate(self.events))
        return Transcript(Header("0", Platform.TELEGRAM, Environment.SANDBOX), entries)


def owned_in(drawn_lines):
    """The bot's messages among lines of HTML, but for those that are marked as another's."""
    own = (line for line in drawn_lines if "belongs to" not in line)
    return sorted(
        int(found[1]) for line in own if (found := re.search(r"said(\d+)x", line.rpartition("words")[2]))
    )


@given(MOVES)
def test_show_the_report_and_the_page_agree_with_the_judge(moves):
    talk = Talk()
    for name, *arguments in moves:
        getattr(talk, name)(*arguments)
    transcript = talk.transcript
    by_judge = {}
    for post in Ledger(transcript.header, transcript.entries).posts.values():
        by_judge.setdefault(post.owner.began.conversation if post.owner else "", []).append(post.message.id)

    chats = chats_of(transcript)
    assert by_judge.keys() <= {chat.conversation for chat in chats}
    for chat in chats:
        expected = by_judge.get(chat.conversation, [])
        own = [line for line in chat.lines if line.message and "belongs to" not in line.caption]
        assert [line.message.id for line in own if line.message.author == BOT] == expected
        assert owned_in(str(draw_chat(chat)).split('<div class="line')) == expected
        if chat.cell:
            result = CellResult.once(chat.cell, TryResult(Status.PASSED, conversations=(chat.conversation,)))
            (timeline,) = shown_cell(result, by_conversation(transcript))["chats"]
            assert owned_in(str(html) for _, html in timeline["lines"]) == expected


def texts_by_check(talk):
    return {chat.cell.check: [line.text for line in chat.lines[1:]] for chat in chats_of(talk.transcript)}


def test_a_late_duplicate_is_filed_under_its_own_check_and_not_the_next():
    talk = Talk()
    talk.ask(THREAD)
    talk.say(THREAD, naming=0)
    talk.end(0)
    talk.ask(THREAD)
    talk.say(THREAD, naming=0)
    assert texts_by_check(talk) == {"check0": ["said104x n0nce00000", "said110x n0nce00000"], "check1": []}


def test_a_trace_is_shown_in_the_check_that_raised_it_and_not_the_latest():
    talk = Talk()
    talk.ask(THREAD)
    talk.ask(GROUP)
    talk.events.append(BotRaised("KeyError: n0nce00000"))
    assert texts_by_check(talk) == {
        "check0": ["the bot raised an error:\nKeyError: n0nce00000"],
        "check1": [],
    }
