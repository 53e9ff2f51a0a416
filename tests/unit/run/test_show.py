"""What `harness show` makes of a transcript."""

from harness.core import run_events
from harness.core.actions import Action, By
from harness.core.chat_events import Seen
from harness.core.model import ModelAnswered, ModelCalled, Told
from harness.core.results import CellId
from harness.core.sandbox_events import HostRefused
from harness.core.transcript import Entry, Header, Transcript
from harness.core.values import Environment, Message, Place, Platform
from harness.report.chats import chats_of
from tests.unit.judge.scripted_chat import GROUP, NONCE, PERSON


def lines_of(*events):
    cell = CellId(Platform.DISCORD, Place.GROUP, "it", "it", "")
    began = (
        run_events.ConversationBegan("1", cell, 0, (GROUP,), {"nonce": NONCE}),
        run_events.StepBegan("1", 0, Action.SEND, GROUP, "hi", by=By.OTHER),
        Seen(Message(5, GROUP, PERSON, "hi")),
        run_events.Acted("1", 0, 5),
    )
    entries = tuple(Entry(at, event) for at, event in enumerate((*began, *events)))
    (chat,) = chats_of(Transcript(Header("0", Platform.DISCORD, Environment.SANDBOX), entries))
    return chat.lines


def test_the_other_member_is_told_from_a_person():
    captions = [line.caption for line in lines_of(Seen(Message(6, GROUP, PERSON, "me too")))]
    assert [caption.partition(" · ")[0] for caption in captions] == ["other member", "person"]


def test_every_message_that_the_model_was_sent_is_shown_once():
    first = (Told("system", "Be brief."), Told("user", "hi"))
    calls = ModelCalled(1, NONCE, 0, first), ModelCalled(2, NONCE, 0, (*first, Told("tool", "42")))
    assert [line.text for line in lines_of(*calls)[1:]] == [
        "the model was sent 2 message(s)\nsystem: Be brief.\nuser: hi",
        "the model was sent 3 message(s), 2 of them as before\ntool: 42",
    ]


def test_a_changed_system_prompt_and_a_trimmed_history_do_not_show_the_rest_again():
    old, kept, results = Told("user", "old"), Told("user", "hi"), (Told("tool", "1"), Told("tool", "2"))
    first = ModelCalled(1, NONCE, 0, (Told("system", "At 9."), old, kept))
    second = ModelCalled(2, NONCE, 0, (Told("system", "At 10."), kept, *results))
    assert lines_of(first, second)[-1].text.splitlines()[1:] == ["system: At 10.", "tool: 1", "tool: 2"]


def test_every_tool_of_one_answer_and_a_refused_request_are_shown():
    both = ModelAnswered(1, tool="a", arguments="{}", more_tools=(("b", "{}"),))
    refused = ModelAnswered(2, fails="400", invalid="No.", invalid_turns="> [1] {}")
    lines = lines_of(ModelCalled(1, NONCE), both, ModelCalled(2, NONCE), refused)
    assert lines[2].text == "the model called a: {}\nthe model called b: {}"
    assert lines[4].text == "the model refused the request: No.\n> [1] {}"


def test_a_refused_host_is_shown():
    assert lines_of(HostRefused("db:5432"))[-1].text == "the bot's connection to db:5432 was refused"
