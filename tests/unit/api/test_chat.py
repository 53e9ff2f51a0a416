from contextlib import suppress
from dataclasses import replace
from functools import partial

import pytest

import harness
from harness.api.chat import Expectations
from harness.drivers.discord.driver import DiscordChannel
from harness.matrix.model import Expect
from harness.run.session import sandbox_settings
from tests.support import KEEP_WRITES
from tests.unit.api.moods import MOODY, signal


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("project")
    (folder / "harness.toml").write_text(KEEP_WRITES + 'hooks.says_no = ["false"]\n')
    return folder


@pytest.fixture(scope="module")
def bot(folder):
    with harness.connect(bot_cmd=MOODY, config=folder, settle="50ms", timeout=20) as bot:
        yield bot


@pytest.mark.parametrize("platform", ["telegram", "discord"])
def test_a_conversation_gives_its_text_buttons_and_bytes(bot, platform):
    with bot.chat(platform, "topic") as chat:
        asked = chat.send("/order tea {nonce}", matches=r"Order (?P<order>\d+)")
        placed = chat.click("Confirm", contains="Order {order} placed", attachment="*.txt")
        read = chat.send("Read the attached file", attach={"a.txt": "{left alone}"})
        large = chat.send("binary", attachment="all.bin").attachments[0]
    assert (chat.platform, chat.place) == (platform, "thread")
    assert asked.text == f"Order {asked.captures['order']}: tea {chat.nonce}"
    assert asked.buttons == asked.messages[0].buttons == ("Confirm", "Cancel")
    assert placed.attachments[0].read() == f"tea {chat.nonce}\n".encode()
    assert read.text == "It says: {left alone}"
    assert (large.size, large.read()) == (102_400, bytes(range(256)) * 400)


UNMET = {
    "reply": ("mute", True, "no_reply"),
    "started": ("mute", True, "no_reply"),
    "equals": ("ping a", "pong", "wrong_text"),
    "exactly": ("ping a", "pong {?} {?}", "wrong_text"),
    "contains": ("ping a", "pang", "wrong_text"),
    "matches": ("ping a", r"pong \d", "wrong_text"),
    "sequence": ("ping 1 2", {"each": "{n}", "count": 3}, "wrong_text"),
    "never": ("ping a", "pong", "forbidden_text"),
    "once": ("twice a", "done a", "duplicate_reply"),
    "messages": ("ping a", 2, "wrong_count"),
    "min_length": ("ping a", 100, "wrong_text"),
    "formatting": ("ping a", "bold", "wrong_formatting"),
    "button": ("ping a", "Confirm", "button_missing"),
    "attachment": ("binary", {"name": "all.bin", "sha256": "0" * 64}, "attachment_mismatch"),
    "reaction": ("ping a", "👍", "reaction_missing"),
    "replies_to_prompt": ("ping a", False, "not_a_reply"),
    "typing": ("ping a", True, "wrong_typing"),
    "first_within": ("ping a", "0.01ms", "too_slow"),
    "silence": ("ping a", "20s", "unexpected_reply"),
    "link": ("ping a", "https://example.com/*", "wrong_text"),
    "modal": ("ping a", "Form", "wrong_text"),
    "choices": ("ping a", "Red", "button_missing"),
    "member": ("ping a", {"state": "banned"}, "wrong_effect"),
    "prompt": ("ping a", "deleted", "wrong_effect"),
    "elsewhere": ("ping a", "log", "wrong_effect"),
    "hook": ("ping a", "says_no", "wrong_effect"),
}
OF_THE_MODEL = {"as_said", "model_saw", "model_never_saw", "model_calls"}
"""test_model.py has their failing cases."""


def test_the_keywords_are_the_matrix_s_and_each_has_a_failing_case():
    assert {*UNMET, *OF_THE_MODEL} == set(Expect.model_fields)
    assert set(Expectations.__annotations__) == {
        *Expect.model_fields,
        "timeout",
        "settle",
        "overlap",
        "by",
        "model",
        "times",
        "http",
    }


@pytest.mark.parametrize("key", UNMET)
def test_an_unmet_expectation_fails(bot, key):
    prompt, value, reason = UNMET[key]
    # A short timeout keeps this quick; a loaded machine that misses it gets a longer one.
    for timeout in (0.25, 5):
        with (
            pytest.raises((harness.Failed, harness.Blocked)) as failure,
            bot.chat("discord", "group") as chat,
        ):
            chat.send(prompt, timeout=timeout, **{key: value})
        if failure.value.reason == reason:
            break
    assert (failure.type, failure.value.reason) == (harness.Failed, reason)


@pytest.mark.parametrize(
    ("prompt", "reason"),
    [("twice a", "duplicate_reply"), ("token", "secret_leak"), ("shout", "mass_mention")],
)
def test_the_guards_apply_unasked(bot, prompt, reason):
    with pytest.raises(harness.Failed) as failure, bot.chat("discord", "group") as chat:
        chat.send(prompt, messages={"min": 2} if reason == "duplicate_reply" else 1)
    assert failure.value.reason == reason


def test_a_step_takes_a_matrix_s_keys(bot):
    with bot.chat("discord", "group") as chat:
        assert chat.step(send="ping a", expect={"equals": "pong a"}).text == "pong a"
        assert chat.step(delete=True, expect={"silence": "50ms"}).messages == ()
        with pytest.raises(harness.InputError, match="unknown key `sned`"):
            chat.step(sned="ping")
    with pytest.raises(harness.Failed, match="forbidden_text"), bot.chat("discord", "group") as chat:
        chat.step(send="ping a", expect={"never": "pong"})


def test_a_notice_is_no_answer(bot):
    with pytest.raises(harness.Failed, match="no_reply"), bot.chat("discord", notices="^pong") as chat:
        chat.send("ping a", timeout="500ms")


def test_a_guard_can_be_turned_off_and_a_secret_is_still_masked(bot):
    with bot.chat("discord", guards={"secrets": False}) as chat:
        assert chat.send("token").text == "it is [secret]"


def test_a_failure_shows_the_line_of_python(bot):
    with pytest.raises(harness.Failed) as failure, bot.chat("telegram", "dm") as chat:
        chat.send("ping a", never="pong")
    title, place, _, source, _, expected, actual, _ = str(failure.value).splitlines()
    assert title.startswith("failed[forbidden_text] telegram/dm/chat: ")
    assert place.endswith(f"test_chat.py:{failure.tb.tb_lineno}")
    assert source.endswith('| chat.send("ping a", never="pong")')
    assert (expected.split()[-2:], actual.split()[-2:]) == (["never:", "pong"], ["pong", "a"])


def test_a_failure_that_is_caught_still_fails_the_chat(bot):
    chat = bot.chat("telegram", "dm")
    for attempt in (partial(chat.send, "ping a", never="pong"), partial(chat.send, "ping b"), chat.close):
        with pytest.raises(harness.Failed, match="forbidden_text"):
            attempt()


def test_silence_needs_a_living_bot(bot):
    with bot.chat("discord", "group") as chat:
        assert chat.send("hello", mention=False, silence="50ms").messages == ()
    chat = bot.chat("discord", "group", control="mute", timeout="200ms")
    chat.send("hello", mention=False, silence="50ms")
    with pytest.raises(harness.Failed, match="may be dead"):
        chat.close()


def test_an_echo_is_not_the_turn_s_text(bot):
    with bot.chat("telegram", "dm") as chat:
        turn = chat.send("parrot {nonce}")
    assert (turn.text, turn.messages[0].text) == ("", f"parrot {chat.nonce}")


def test_a_duplicate_after_the_step_fails_the_chat_at_the_step_s_line(bot, folder):
    chat = bot.chat("telegram", "group")
    chat.send("late {nonce}", equals="done {nonce}")
    signal(folder, chat.nonce)
    with pytest.raises(harness.Failed, match=r'(?s)duplicate_reply.*"late {nonce}"'):
        chat.close()


def test_a_function_can_be_the_action_of_a_step(bot, folder):
    with bot.chat("discord", "thread") as chat:
        chat.send("track {nonce}")
        turn = chat.hook(lambda: signal(folder, chat.nonce), contains="shipped")
    assert turn.text == "the parcel has shipped"
    with pytest.raises(ZeroDivisionError), bot.chat("discord", "thread") as chat:
        chat.hook(lambda: 1 / 0)


def test_the_other_actions(bot):
    with bot.chat("discord", "group") as chat:
        assert "ready" in chat.slash("/media status").text
        assert chat.send("ping a", as_reply=True).text == "pong a"
        assert chat.react("👍", silence="10ms").messages == ()
        assert chat.edit("mute", silence="10ms").messages == ()
        assert chat.wait("10ms").messages == ()
    with pytest.raises(harness.Failed, match="button_missing"), bot.chat("discord", "group") as chat:
        chat.send("ping a")
        chat.click("Confirm")


@pytest.mark.parametrize(
    ("steps", "message"),
    [
        (lambda chat: chat.send("a", contain="b"), r"(?s)test_chat.py:\d+: .*contain.*`contains`"),
        (lambda chat: chat.send("a", contains=""), "empty"),
        (lambda chat: chat.send("{typo}"), "unknown variable"),
        (lambda chat: chat.send("a", matches="("), "not a regular expression"),
        (lambda chat: chat.send("a", attach={"a.txt": 7}), "text or bytes"),
        (lambda chat: chat.send("a", attach=["a.txt"]), "content by its name"),
        (lambda chat: chat.click("Confirm"), "first step"),
        (lambda chat: chat.send("mute", overlap=True), "expects nothing"),
        (lambda chat: chat.wait("1ms"), "expects nothing"),
        (lambda chat: None, "no step"),
    ],
)
def test_a_chat_that_could_show_nothing_is_refused(bot, steps, message):
    with pytest.raises(harness.InputError, match=message), bot.chat("discord", "group") as chat:
        steps(chat)


def test_what_the_target_cannot_serve_is_not_a_pass(bot):
    with pytest.raises(harness.Blocked) as blocked, bot.chat("discord", "group") as chat:
        chat.hook("deploy", reply=True)
    assert (blocked.value.status, blocked.value.reason) == ("skipped", "needs_hook")


def test_a_skip_does_not_hide_an_earlier_duplicate(bot, folder):
    with pytest.raises(harness.Failed, match="duplicate_reply"), bot.chat("discord", "group") as chat:
        chat.send("late {nonce}")
        signal(folder, chat.nonce)
        chat.hook("deploy", reply=True)


@pytest.mark.anyio
async def test_it_works_inside_a_running_loop(bot):
    with bot.chat("telegram") as chat:
        assert chat.send("ping a").text == "pong a"


def test_leaving_the_bot_judges_every_chat_again(tmp_path):
    with pytest.raises(harness.Failed, match="duplicate_reply"):  # noqa: SIM117
        with harness.connect("discord", bot_cmd=MOODY, config=tmp_path, settle="50ms") as bot:
            with bot.chat() as chat:
                chat.send("late {nonce}")
            signal(bot.files(), chat.nonce)
    with pytest.raises(harness.InputError, match="not connected"):
        bot.chat()


def test_a_chat_that_another_exception_left_is_judged_with_the_bot(tmp_path):
    with pytest.raises(harness.Failed, match="duplicate_reply"):  # noqa: SIM117
        with harness.connect("discord", bot_cmd=MOODY, config=tmp_path, settle="50ms") as bot:
            with suppress(KeyError), bot.chat() as chat:
                chat.send("late {nonce}")
                signal(bot.files(), chat.nonce)
                raise KeyError


def test_a_thread_that_was_made_is_removed_after_ctrl_c(tmp_path, monkeypatch):
    removed, remove = [], DiscordChannel.remove_thread

    def without_threads(*args):
        settings = sandbox_settings(*args)
        return replace(settings, target=replace(settings.target, threads=()))

    async def spy(channel, lane):
        await remove(channel, lane)
        removed.append(lane.place)

    monkeypatch.setattr("harness.run.session.sandbox_settings", without_threads)
    monkeypatch.setattr(DiscordChannel, "remove_thread", spy)
    with pytest.raises(KeyboardInterrupt), harness.connect("discord", config=tmp_path) as bot:
        bot.chat(where="thread")
        raise KeyboardInterrupt
    assert removed == ["thread"]
