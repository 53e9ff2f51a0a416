import pytest

from harness.core.run_events import Leaked
from harness.core.values import Author, Format, Lane, Place, Platform, Role, Span
from tests.unit.judge.scripted_chat import GROUP, NONCE, OTHER_THREAD, PERSON, play, says, verdict

OK = f"OK {NONCE}"
EQUALS = 'send = "ping {nonce}"\nexpect.equals = "OK {nonce}"'
CONTAINS = 'send = "ping {nonce}"\nexpect.contains = "OK {nonce}"'
ANY = 'send = "ping {nonce}"\nexpect.reply = true'
LONG = 'send = "long {nonce}"\nexpect.contains = ["BEGIN {nonce}", "END {nonce}"]'
SIZED = 'send = "long {nonce}"\nexpect.min_length = 3000'
NUMBERED = 'send = "count"\nexpect.sequence = { each = "n{n};", count = 3 }'
BEGIN, MIDDLE, END = f"BEGIN {NONCE} " + "a " * 900, "b " * 950, f"c END {NONCE}"
LINES = f"line {NONCE}\n" * 120
ESSAY = "Here is a little more detail on that. " * 20


@pytest.mark.parametrize(
    ("step", "texts"),
    [
        (EQUALS, [OK, OK]),
        (EQUALS, [OK, "anything else?", OK, "bye"]),
        (EQUALS, [OK, f"{OK} \u200b"]),
        (EQUALS, [OK, f"{OK} (retry)"]),
        (CONTAINS, [f"[12:00:01] {OK}", f"[12:00:02] {OK}."]),
        (CONTAINS, [f"Here: {OK}", f"Sure, the answer is {OK}"]),
        (EQUALS, [OK, f"Again: {OK}"]),
        (CONTAINS, [f"{OK} {ESSAY}", f"{OK} {ESSAY}\n(took 1.2 s)"]),
        (CONTAINS, [f"{OK} {ESSAY}\nmodel: large", f"[retry] {OK} {ESSAY}\nmodel: small"]),
        (CONTAINS, [f"Running fine: {OK}", OK]),
        (CONTAINS, [f"Всё работает: {OK}", OK]),
        (CONTAINS, [OK, f"✅ Done: {OK}"]),
        (CONTAINS, [f"▸ {OK}", f"✓ {OK}"]),
        (CONTAINS, [f"It's this: {OK}, isn't it :(", OK]),
        (CONTAINS, [OK, f'Again: "{OK}"']),
        (CONTAINS, [f"**{OK}**", OK]),
        (CONTAINS, [f"{OK} {ESSAY}", f"{MIDDLE} To sum up: {OK}"]),
        ("send = 'ping {nonce}'\nexpect.matches = 'OK {nonce}'", [f"So: {OK}", OK]),
        ('send = "Reply with exactly: OK {nonce}"\nexpect.contains = "OK {nonce}"', [OK, f"Sure. {OK}"]),
        ('send = "thrice"\nexpect.messages = 3', ["hi"] * 4),
        (CONTAINS + "\nexpect.messages = { min = 2 }", [OK, OK]),
        (CONTAINS, [OK, f"Running it again: {OK}"]),
        (CONTAINS, [f"Running fine: {OK}", f"Running fine: {OK}"]),
        ('send = "ping"\nexpect.equals = "pong"', ["pong", "pong (retry)"]),
        (NUMBERED, ["n1; " + MIDDLE, "n2; " + MIDDLE, "n2; " + MIDDLE, "n3;"]),
        (EQUALS, ["…the end of a window ▌", OK]),
        (EQUALS, [OK, "OK n0 ▌"]),
        (EQUALS, ["OK ●", OK]),
        (EQUALS, ["OK n0n…", OK]),
        (ANY, ["hello", "hello"]),
        (ANY, ["working", "hello", "working", "hello"]),
        (ANY, [MIDDLE, MIDDLE]),
        (LONG, [BEGIN, MIDDLE, END] * 2),
        (LONG, [BEGIN, BEGIN, MIDDLE, END]),
        (LONG, [BEGIN, MIDDLE, END, END]),
        (SIZED, ["x " * 800] * 2),
        (SIZED, [MIDDLE, "d " * 700] * 2),
        (EQUALS, ["OK n0▌", OK]),
        (CONTAINS, [f"{OK} ▉", OK]),
        (CONTAINS, [f"{OK} and so...", f"{OK} and so on"]),
    ],
)
def test_an_answer_given_twice_fails(step, texts):
    assert verdict(step, says(*texts)) == "duplicate_reply"


@pytest.mark.parametrize(
    ("step", "texts"),
    [
        (LONG, [BEGIN, MIDDLE, MIDDLE, END]),
        (LONG, [BEGIN, "ha", "ha", END]),
        (SIZED, [BEGIN, MIDDLE, MIDDLE]),
        (SIZED, [MIDDLE, MIDDLE]),
        (SIZED, ["Here it is:", MIDDLE, MIDDLE]),
        ('send = "go"\nexpect.equals = "done"', ["step 1 done", "step 2 done", "done"]),
        ('send = "orders"\nexpect.contains = "shipped"', ["Order 1041: shipped", "Order 1042: shipped"]),
        ('send = "thrice"\nexpect.messages = 3', ["hi", "hi", "hi"]),
        ('send = "thrice"\nexpect.messages = 3\nexpect.contains = "hi"', ["hi", "hi", "hi"]),
        (SIZED + '\nexpect.contains = "{nonce}"', [LINES, LINES, LINES[:160]]),
        (ANY, [BEGIN, MIDDLE, MIDDLE, END]),
        (EQUALS, ["Working…", "Working…", OK]),
        (CONTAINS, ["Working…", f"Working on it: {OK}"]),
        (CONTAINS, [f'message("{OK}")', OK]),
        (CONTAINS, [f"Запускаю «{OK}»", OK]),
        (CONTAINS, [f"実行中「{OK}」", OK]),
        (CONTAINS, [f"🔧 terminal: 'echo {OK}'", OK]),
        (CONTAINS, [f'🔧 send: "{OK} and th…', OK]),
        (CONTAINS, [f"Running `echo {OK}`", OK]),
        (CONTAINS, [f"Running\n```sh\necho {OK}\n```", OK]),
        (CONTAINS, [f"**Calling** write_file({OK})", OK]),
        (CONTAINS, [f"{OK} {ESSAY}", ESSAY]),
        (CONTAINS, ["progress ████", OK]),
        ('send = "go {nonce}"\nexpect.contains = "{nonce}"', [f"step 1 {NONCE}", f"step 2 {NONCE}"]),
    ],
)
def test_a_repetitive_answer_or_a_status_line_is_no_duplicate(step, texts):
    assert verdict(step, says(*texts)) == "passed"


def test_a_file_sent_twice_fails_but_a_text_and_its_captioned_file_pass():
    assert verdict(ANY, says("", "", file=("a.txt", b"a"))) == "duplicate_reply"
    assert verdict(EQUALS, lambda bot: (bot.say(0.1, OK), bot.say(0.2, OK, file=("a", b"a")))) == "passed"


def test_a_preview_is_left_behind_also_when_the_final_text_is_a_caption():
    script = lambda bot: (bot.say(0.1, f"{OK} ▌"), bot.say(0.2, OK, file=("a", b"a")))  # noqa: E731
    assert verdict(CONTAINS, script) == "duplicate_reply"


def test_files_are_compared_by_their_bytes_whatever_their_captions():
    def sends(second):
        return lambda bot: (bot.say(0.1, "here", file=("a", b"1")), bot.say(0.2, file=("a", second)))

    assert verdict(ANY, sends(b"1")) == "duplicate_reply"
    assert verdict(ANY, sends(b"2")) == "passed"


def test_a_repetitive_answer_that_loses_its_end_is_wrong_text_and_no_duplicate():
    assert verdict(LONG, says(f"BEGIN {NONCE}", MIDDLE, MIDDLE)) == "wrong_text"


def test_a_finished_preview_may_be_deleted_a_little_after_its_copy():
    def script(bot):
        bot.edit(0.2, preview := bot.say(0.1, "OK"), OK)
        bot.say(0.3, OK)
        bot.delete(2, preview)

    assert verdict(EQUALS, script) == "passed"


def test_a_preview_may_be_deleted_before_or_well_after_the_final_text():
    for when in (0.15, 2.0):
        script = lambda bot, when=when: (bot.delete(when, bot.say(0.1, "OK n▌")), bot.say(0.2, OK))  # noqa: E731
        assert verdict(EQUALS, script) == "passed"


def test_a_stream_that_is_left_behind_fails_even_with_no_cursor():
    def script(bot):
        bot.edit(0.2, bot.say(0.1, "O"), "OK n0")
        bot.say(0.3, OK)

    assert verdict(EQUALS, script) == "duplicate_reply"


def test_a_late_duplicate_fails_its_cell_while_the_run_goes_on():
    def script(bot):
        bot.say(0.1, OK)
        bot.say(20, OK)

    assert verdict(EQUALS, script) == "passed"
    assert verdict(EQUALS, script, run_goes_on=30) == "duplicate_reply"


def test_a_late_remark_fails_nothing():
    assert verdict(EQUALS, lambda bot: (bot.say(0.1, OK), bot.say(29.5, "bye")), run_goes_on=29) == "passed"


def test_an_earlier_answer_repeated_during_a_later_step_fails():
    later = 'send = "next"\nexpect.equals = "fine"'
    assert verdict([EQUALS, 'wait = "3s"'], says(OK), says(OK)) == "duplicate_reply"
    assert verdict([EQUALS, later], says(OK), says(OK, "fine")) == "duplicate_reply"


def test_a_repeat_does_not_hide_behind_a_later_step_that_has_its_own_answer():
    later = 'send = "next"\nexpect.contains = ["fine", "{nonce}"]'
    assert verdict([EQUALS, later], says(OK), says(OK, f"fine {NONCE}")) == "duplicate_reply"
    assert (
        verdict([EQUALS, 'send = "next"\nexpect.reply = true'], says(OK), says(OK, "x")) == "duplicate_reply"
    )
    assert verdict([CONTAINS, 'wait = "3s"'], says(f"{OK} #1"), says(f"{OK} #2")) == "duplicate_reply"


def test_an_old_answer_with_no_nonce_is_a_replay_only_after_a_hook():
    menu, other = 'send = "menu"\nexpect.equals = "Menu"', 'send = "next"\nexpect.equals = "fine"'
    assert verdict([menu, other], says("Menu"), says("fine", "Menu")) == "passed"
    steps = [menu, 'hook = "restart"', other]
    assert verdict(steps, says("Menu"), None, says("Menu", "fine")) == "duplicate_reply"


def test_a_file_may_be_sent_again_when_a_later_step_asks_for_it():
    steps = [f'send = "{text}"\nexpect.attachment = "a.txt"' for text in ("make", "again")]
    sends = says(f"file {NONCE}", file=("a.txt", b"a"))
    assert verdict(steps, sends, sends) == "passed"


def test_chunks_of_a_numbered_list_are_not_one_answer_with_other_numbers():
    chunks = ["\n".join(f"Line {n}" for n in range(first, first + 100)) for first in (100, 200)]
    assert verdict("send = 'list'\nexpect.matches = 'Line \\d+'", says(*chunks)) == "passed"


def test_a_status_line_with_the_nonce_may_come_in_every_step():
    steps = ['send = "a"\nexpect.contains = "{nonce}"', 'send = "b"\nexpect.equals = "fine"']
    status = f"Working on {NONCE}"
    assert verdict(steps, says(status, OK), says(status, "fine")) == "passed"


def test_a_bot_may_give_the_same_answer_to_two_prompts():
    assert verdict([EQUALS, EQUALS], says(OK), says(OK)) == "passed"
    assert verdict([ANY, ANY], says("what?", reply=True), says("what?", reply=True)) == "passed"


@pytest.mark.parametrize("lane", [GROUP, OTHER_THREAD, Lane(Place.DM, 2)])
def test_an_answer_in_another_place_fails_with_or_without_a_nonce(lane):
    assert verdict(EQUALS, says(OK, lane=lane)) == "wrong_place"
    assert verdict('send = "ping"\nexpect.equals = "pong"', says("pong", lane=lane)) == "wrong_place"
    assert verdict(EQUALS, lambda bot: (bot.say(0.1, OK), bot.say(0.5, f"{OK}!", lane=lane))) == "wrong_place"


def test_a_part_of_the_answer_that_strays_with_no_nonce_is_named_as_misplaced():
    def strays(**part):
        return lambda bot: (bot.say(0.1, OK), bot.say(0.2, lane=GROUP, **part))

    with_file = f'{EQUALS}\nexpect.attachment = "a.txt"'
    assert verdict(with_file, strays(file=("a.txt", b"x"))) == "wrong_place"
    assert verdict(with_file, strays(text="unrelated")) == "attachment_missing"
    assert verdict(SIZED, strays(text=MIDDLE * 2)) == "wrong_place"
    assert verdict('send = "f"\nexpect.attachment = "a.txt"', says("unrelated", lane=GROUP)) == "no_reply"


def test_a_copy_with_no_nonce_in_another_lane_fails_unless_somebody_there_may_have_asked():
    def copies(bot):
        bot.say(0.1, "pong")
        bot.say(0.2, "pong", lane=GROUP)

    step = 'send = "ping"\nexpect.equals = "pong"'
    assert verdict(step, copies) == "wrong_place"
    assert (
        verdict(step, lambda bot: (bot.say(0.05, "ping", lane=GROUP, author=PERSON), copies(bot))) == "passed"
    )


def test_a_thread_started_from_the_prompt_is_its_place_on_discord_only():
    def script(bot):
        bot.say(0.1, OK, lane=Lane(Place.THREAD, 1, bot.prompt))

    assert verdict(EQUALS, script) == "passed"
    assert verdict(EQUALS, script, platform=Platform.TELEGRAM) == "wrong_place"


@pytest.mark.parametrize(
    ("texts", "expected"),
    [
        (["```py\na", "b\n```"], "broken_code_fence"),
        (["here: ```py\na"], "broken_code_fence"),
        (["```\na\n```\n```\nb", "c\n```"], "broken_code_fence"),
        (["```py\na\n```", "```py\nb\n```"], "passed"),
        (["type ``` to open a block"], "passed"),
        (["````md\n```\n````"], "passed"),
    ],
)
def test_a_code_block_must_close_in_its_own_message(texts, expected):
    assert verdict(ANY, says(*texts)) == expected


def test_a_fence_inside_rendered_code_or_a_paused_stream_is_not_broken():
    assert verdict(ANY, says("```", spans=(Span(Format.CODE, "```"),))) == "passed"
    assert verdict(ANY, lambda bot: bot.edit(4, bot.say(0.1, "```\na"), "```\na\n```")) == "passed"


def test_a_mass_mention_fails_wherever_and_however_briefly_it_shows():
    def apart(bot, **where):
        bot.say(0.1, OK)
        bot.delete(0.3, bot.say(0.2, "@everyone", mass_mention=True, **where))

    assert verdict(EQUALS, apart) == "mass_mention"
    assert verdict(EQUALS, lambda bot: apart(bot, lane=GROUP)) == "mass_mention"
    assert verdict(EQUALS, says(OK, "@everyone")) == "passed"


def leaks(bot):
    bot.at(0.1, lambda: bot.record(Leaked()))
    bot.say(0.1, f"{OK} [secret]")


def test_a_masked_secret_fails():
    assert verdict(CONTAINS, leaks) == "secret_leak"


@pytest.mark.parametrize(
    ("guard", "script"),
    [
        ("duplicates", says(OK, OK)),
        ("wrong_place", says(OK, lane=GROUP)),
        ("code_fences", says(f"```\n{OK}", "```")),
        ("mass_mentions", says(OK, mass_mention=True)),
        ("secrets", leaks),
    ],
)
def test_a_check_can_turn_a_guard_off(guard, script):
    assert play(CONTAINS, script).status == "failed"
    assert verdict(CONTAINS, script, head=f"guards.{guard} = false") == "passed"


@pytest.mark.parametrize("role", [Role.PERSON, Role.OTHER_BOT, Role.WEBHOOK])
def test_a_bystander_with_the_right_text_is_only_a_near_miss(role):
    result = play(EQUALS, says(OK, author=Author(99, role), reply=True))
    assert result.reason == "no_reply"
    assert [miss.text for miss in result.explanation.near_misses] == [OK]


def test_the_bots_answer_to_somebody_else_does_not_count():
    result = play(EQUALS, says(OK, reply=5))
    assert (result.reason, result.explanation.near_misses[0].why) == (
        "no_reply",
        "it replies to another message",
    )
