"""The page as a person uses it, with a bot on python-telegram-bot and discord.py."""

import hashlib
import shlex

import pytest

from harness.sandbox.demo import media
from tests.page.bot import HOSTILE, PASSWORD
from tests.page.support import serving, steps
from tests.support import harness


def test_a_talk_is_saved_as_a_check_that_passes_until_the_answer_changes(enter, project):
    chat = enter("Telegram", "DM")
    chat.say("greet")
    chat.answer("Good morning")
    chat.say("{nonce} clock")
    chat.answer("Your ticket")
    chat.say("keys")
    chat.press("Tea")
    keys = "[button: Tea]\n[button: Coffee]\n[button: Site https://example.org/]"
    assert steps(chat, "One tea") == [
        {"send": "greet", "expect": {"exactly": "Good morning, friend"}},
        {
            "send": "{{nonce}} clock",
            "expect": {"exactly": "It is {?}. Your ticket is {?}, thank you"},
        },
        {"send": "keys", "expect": {"exactly": f"What will it be?\n{keys}"}},
        {"click": "Tea", "expect": {"exactly": ["[toast: Coming up]", "One tea"]}},
    ]
    assert chat.page.locator("#toml mark").all_inner_texts() == ["{?}", "{?}"]
    chat.toml("Not checked: the words at the marked holes")
    assert "passed" in chat.run()
    assert {path.name for path in project.iterdir()} == {"harness.toml", "secrets.toml"}

    chat.press("Save…")
    chat.press("Save")
    command = chat.see("dialog pre").inner_text()
    assert command.endswith("--matrix matrices/recorded.toml --check greet")
    assert harness("lint", "matrices/recorded.toml", cwd=project).code == 0
    chat.press("Close")
    chat.press("Save…")
    chat.press("Save")
    chat.see("dialog .error", "already has a check named `greet`")
    chat.type(chat.field("Name"), "renamed")
    chat.type(chat.field("Matrix"), "~/x.toml")
    chat.page.keyboard.press("Enter")
    chat.see("dialog .error", "not inside the project")
    assert 'name = "greet"' in chat.toml("greet")

    (project / "greeting.txt").write_text("Good evening, friend")
    failed = harness(*shlex.split(command)[1:], cwd=project)
    (project / "greeting.txt").unlink()
    assert (failed.code, "wrong_text" in failed.out) == (1, True)
    with serving(project, *failed.out.partition("harness chat")[2].split()) as past:
        chat.page.goto(past)
        at_fault = chat.see(".at-fault")
        assert "Good evening" in at_fault.locator(".bot .words").inner_text()
        assert 'expect.exactly = "Good morning, friend"' in at_fault.locator(".failure").inner_text()
        chat.page.goto("about:blank")


def test_expectations_are_picked_from_a_message_and_edited(enter):
    chat = enter("Telegram", "Group")
    chat.say("greet")
    chat.toml("Good morning")
    chat.answer("Good morning").locator(".words").dblclick(position={"x": 8, "y": 8})
    chat.press("Expect this")
    assert steps(chat, "expect.contains") == [
        {"send": "greet", "expect": {"exactly": "Good morning, friend", "contains": "Good"}}
    ]
    chat.see("#toml .value").click()
    chat.type(chat.field("Value"), "Bad")
    chat.page.keyboard.press("Enter")
    chat.see(".unmet", "Bad")
    chat.press("Add an expectation")
    chat.select(chat.page.locator("dialog select"), "matches")
    chat.page.keyboard.press("Tab")
    chat.page.keyboard.type("(")
    chat.press("Keep")
    chat.see("dialog .error")
    chat.field("Value").press("Escape")
    chat.press("Propose again")
    chat.page.locator(".unmet").wait_for(state="detached")
    chat.type(chat.page.locator("#name"), "my_check")
    chat.page.keyboard.press("Tab")
    assert steps(chat, "my_check") == [{"send": "greet", "expect": {"exactly": "Good morning, friend"}}]


def test_telegram_draws_formatting_typing_edits_and_pictures(enter):
    chat = enter("Telegram", "Topic 1")
    chat.say("format")
    row = chat.answer("gone")
    assert (
        row.locator(".words")
        .inner_html()
        .startswith('a <span class="as-bold">a</span> <span class="as-struck">')
    )
    assert row.locator(".as-link").get_attribute("title") == "https://example.org/x"
    chat.say("stream")
    chat.see("#typing")
    assert "edited 2 times" in chat.answer("One two three").inner_text()
    chat.say("picture")
    chat.page.wait_for_function("() => document.querySelector('img.media')?.naturalWidth > 0")


def test_a_user_does_the_actions_of_a_matrix_on_telegram(enter):
    chat = enter("Telegram", "Other's DM")
    picture = media.png((1, 2, 3))
    chat.press("More actions")
    with chat.page.expect_file_chooser() as chooser:
        chat.page.get_by_role("menuitem", name="Attach files").click()
    chooser.value.set_files({"name": "a.png", "mimeType": "image/png", "buffer": picture})
    chat.press("Send")
    chat.on(chat.answer("What a photo"), "React…", "👍")
    chat.see(".reactions", "👍")
    chat.press("More actions")
    chat.page.get_by_role("menuitem", name="Location").click()
    chat.type(chat.field("Latitude"), "59.9")
    chat.type(chat.field("Longitude"), "10.7")
    chat.page.keyboard.press("Enter")
    chat.see("#messages .user .card", "location 59.9, 10.7")
    chat.on(chat.answer("You are at 59.9"), "Reply")
    chat.say("a mistake")
    mistake = chat.see(".row:has(.user)", "a mistake")
    chat.page.keyboard.type("half a thought")
    chat.on(mistake, "Edit")
    chat.say("mended")
    assert chat.page.input_value("#text") == "half a thought"
    chat.on(chat.see(".row:has(.user)", "mended"), "Delete")
    chat.see(".deleted")
    done = [
        {k: v for k, v in step.items() if k not in ("expect", "overlap")} for step in steps(chat, "delete")
    ]
    assert done == [
        {
            "attach": [{"path": f"files/{hashlib.sha256(picture).hexdigest()[:8]}/a.png", "kind": "photo"}],
            "by": "other",
        },
        {"react": "👍", "by": "other"},
        {"location": [59.9, 10.7], "by": "other"},
        {"send": "a mistake", "reply": True, "by": "other"},
        {"edit": "mended", "by": "other"},
        {"delete": True, "by": "other"},
    ]


def test_discords_embeds_menus_modals_polls_and_threads_are_recorded_and_replay(enter):
    chat = enter("Discord", "Group")
    assert chat.page.input_value("#by") == "person"
    chat.say("embed")
    embed = chat.answer("Weather").locator(".as-embed")
    assert embed.locator(".as-title .as-bold").inner_text() == "Oslo"
    assert embed.evaluate("e => getComputedStyle(e).borderLeftColor") == "rgb(46, 204, 113)"
    chat.say("menu")
    for colour in ("Red", "Blue"):
        chat.page.get_by_role("checkbox", name=colour).check()
    chat.press("Choose")
    chat.on(chat.answer("You like Red and Blue"), "Count")
    chat.answer("21 characters")
    chat.say("/feedback")
    chat.press("Submit")
    chat.type(chat.see("dialog input:invalid"), "Ada")
    chat.page.keyboard.press("Enter")
    chat.answer("Thanks, Ada")
    chat.say("poll")
    chat.press("Blue")
    chat.answer("A vote for answer 2")
    chat.say("thread")
    chat.tab("Thread 3")
    chat.answer("Let us talk here")
    chat.say("greet")
    actions = [next(iter(step)) for step in steps(chat, "Good morning")]
    assert actions == ["send", "send", "choose", "menu", "slash", "fill", "send", "vote", "send", "send"]
    assert "passed" in chat.run()


def test_a_command_is_completed_by_keyboard_and_its_private_reply_is_shown(enter):
    chat = enter("Discord", "DM")
    chat.page.focus("#text")
    chat.page.keyboard.type("/wh")
    for key in ("Tab", "Tab", "h", "i"):
        chat.page.keyboard.press(key)
    assert chat.page.input_value("#text") == "/whisper word:hi"
    chat.page.keyboard.press("Enter")
    assert "only you can see this" in chat.answer("Psst: hi").inner_text()
    chat.toml("Psst: hi")
    chat.toml("Only a sandbox run")
    for key in ("ArrowUp", "Enter", "Enter"):
        chat.page.keyboard.press(key)
    chat.see("#context", "Psst: hi")


@pytest.mark.parametrize("platform", ["Telegram", "Discord"])
def test_faults_are_flagged_and_the_bots_text_stays_text(enter, platform):
    chat = enter(platform, "Topic 2" if platform == "Telegram" else "Thread 2")
    chat.say("hostile")
    row = chat.answer("onerror")
    assert row.locator(".words").inner_text() == HOSTILE
    file = chat.page.request.get(chat.page.url + row.locator("a").get_attribute("href"))
    assert file.headers["content-type"] == "application/octet-stream"
    assert file.headers["content-disposition"].startswith("attachment")
    chat.say("twice")
    chat.see("#messages .failure", "duplicate_reply")
    chat.say("leak")
    chat.see("#messages .failure", "secret_leak")
    chat.say("long")
    chat.see("#messages .trouble", "2,000" if platform == "Discord" else "4,096")
    chat.tab("Calls")
    chat.see(".refused", "Split")
    chat.see(".refused summary:visible").click()
    chat.see(".refused pre:visible", "xxxxx")
    assert "My token is [secret]" in chat.page.locator("#calls details.call:visible").last.text_content()
    chat.tab("Log")
    chat.see(".logged:visible", "token [secret]")
    assert chat.page.locator(".logged:visible", has_text="heard").filter(has_text="leak").count() == 1


def test_a_reload_loses_nothing_at_800_px_in_the_dark(enter):
    chat = enter("Telegram", "DM", viewport={"width": 800, "height": 600}, color_scheme="dark")
    chat.tab("Discord", "Thread 1")
    chat.say("greet")
    before = chat.toml("Good morning")
    chat.type(chat.page.locator("#text"), "half a thought")
    chat.page.reload()
    chat.answer("Good morning")
    assert (chat.toml("greet"), chat.page.input_value("#text")) == (before, "half a thought")
    assert chat.page.evaluate("document.documentElement.scrollWidth") == 800
    assert chat.page.evaluate("getComputedStyle(document.body).backgroundColor") == "rgb(18, 21, 26)"


def test_an_oversized_file_is_refused_by_name(enter):
    chat = enter("Telegram", "DM")
    chat.paste("big.bin", 10 * 2**20 + 1)
    chat.see("#toast", "big.bin is over the limit of 10 MiB")


def test_a_bot_that_died_says_so_and_can_be_restarted(enter):
    chat = enter("Discord", "Other's DM")
    chat.say("die")
    assert "code 7" in chat.see("#died", "out of cheese").inner_text()
    assert chat.see("#died pre").evaluate("e => e.scrollHeight - e.scrollTop - e.clientHeight") < 2
    chat.press("Restart bot")
    chat.see("#bot-state", "Running")
    chat.say("greet")
    chat.answer("Good morning")


def test_the_user_answers_as_the_model_and_the_script_is_recorded(visit, tmp_path):
    (tmp_path / "harness.toml").write_text('settle = "200ms"\n')
    with serving(tmp_path, "--model", "scripted", "--platform", "telegram") as page:
        chat = visit(page)
        chat.press("What is in the box?")
        chat.see(".asked", "What is in the box?")
        chat.select(chat.see(".answer select"), "Call")
        chat.see(".answer .schema", "properties")
        chat.page.keyboard.press("Home")
        chat.type(chat.see(".answer textarea"), "A **cat** in ${HOME}")
        chat.page.keyboard.press("Enter")
        assert chat.answer("A cat").locator(".as-bold").inner_text() == "cat"
        chat.tab("Check")
        (step,) = steps(chat, "as_said")
        assert step["model"] == [{"says": "A **cat** in ${{HOME}}"}]
        assert "passed" in chat.run()
        chat.page.goto("about:blank")


def test_a_random_id_is_captured_and_reused_and_the_run_has_a_fresh_copy_of_the_bots_files(enter):
    chat = enter("Telegram", "DM")
    chat.say("visit")
    chat.answer("Visits: 1")
    chat.say("add")
    id = chat.answer("Added #").locator(".words").inner_text()[7:11]
    chat.press(f"Done #{id}")
    chat.answer(f"Finished {id}")
    chat.say(f"undo {id}")
    assert steps(chat, "Reopened")[1:] == [
        {"send": "add", "expect": {"exactly": "Added #{?id}: tea. Total: 1\n[button: Done #{?id}]"}},
        {"click": "Done #{id}", "expect": {"exactly": ["[toast: Coming up]", "Finished {id}"]}},
        {"send": "undo {id}", "expect": {"exactly": "Reopened {id}"}},
    ]
    chat.press("Add an expectation")
    chat.type(chat.field("Value"), "Reopened {id}")
    chat.page.keyboard.press("Enter")
    chat.toml("expect.contains")
    assert chat.page.locator(".unmet").count() == 0
    assert "passed" in chat.run()


def test_a_word_of_an_earlier_prompt_can_be_expected_and_a_wait_expects_no_earlier_answer(enter):
    chat = enter("Telegram", "DM")
    chat.say("need milk")
    chat.answer("Noted")
    chat.say("list")
    chat.toml("You need milk")
    chat.see("#toml .expected").hover()
    chat.see("#toml .expected .remove").click()
    chat.toml("Not checked: the rest of the answer")
    chat.answer("You need milk").locator(".words").dblclick(position={"x": 78, "y": 8})
    chat.press("Expect this")
    chat.press("More actions")
    chat.page.get_by_role("menuitem", name="Wait Watches").click()
    chat.type(chat.field("Time"), "100ms")
    chat.page.keyboard.press("Enter")
    assert steps(chat, "100ms")[1:] == [
        {"send": "list", "expect": {"exactly": "{*}milk{*}"}},
        {"wait": "100ms"},
    ]
    assert "passed" in chat.run()


def test_a_secret_of_the_projects_is_flagged_masked_and_never_recorded(enter):
    chat = enter("Telegram", "Topic 1")
    chat.say("password")
    chat.answer("It is [secret]")
    chat.see("#messages .failure", "secret_leak")
    assert steps(chat, "A guard flagged") == [{"send": "password", "expect": {"reply": True}}]
    assert PASSWORD not in chat.page.content()
    chat.say(PASSWORD)
    chat.see("#toast", "holds a configured secret")
    assert PASSWORD not in chat.toml("password")


def test_nothing_is_lost_in_one_click_and_a_verdict_stays_with_its_recording(enter):
    chat = enter("Telegram", "DM")
    chat.say("greet")
    before = chat.toml("Good morning")
    chat.press("Leave this step out")
    chat.see("#no-steps")
    chat.press("Undo")
    assert chat.toml("Good morning") == before
    chat.press("Run")
    chat.see("#trial .busy")
    chat.press("Start over")
    chat.see("#no-steps")
    chat.press("Undo")
    assert chat.toml("Good morning") == before
    chat.press("Start over")
    chat.say("milk")
    chat.toml("Noted")
    chat.see("#earlier summary").click()
    chat.see("#earlier pre", "Good morning")
    # A second Run is refused until the first has its verdict.
    while not chat.page.is_visible("#trial .busy"):
        assert not chat.page.is_visible("#trial .verdict")
        with chat.page.expect_response("**/do/run"):
            chat.press("Run")
    assert "milk" in chat.see("#trial .verdict").inner_text()


def test_each_menu_and_option_reaches_the_bot_as_it_was_chosen(enter):
    chat = enter("Discord", "Group")
    chat.say("booking")
    for menu, option, heard in [
        ("Adults", "3", "Adults is 3"),
        ("Children", "3", "Children is 3"),
        ("Drink", "Tea black", "Drink is black"),
        ("Guest", "bystander", "Guest is bystander"),
        ("Room", "general", "Room is general"),
    ]:
        form = chat.see("#messages form", menu)
        form.get_by_role("radio", name=option).first.click()
        form.get_by_role("button", name="Choose").click()
        chat.answer(heard)
    chosen = [(step["choose"], step["in_menu"]) for step in steps(chat, "Room is")[1:4]]
    assert chosen == [("3", "Adults"), ("3", "Children"), ("Tea [2]", "Drink")]
    assert "passed" in chat.run()


def test_a_modal_suggestions_and_a_commands_file_are_sent_as_they_are_shown(enter):
    chat = enter("Discord", "Thread 1")
    chat.say("/profile")
    assert chat.field("City *").input_value() == "Oslo"
    chat.see("dialog", "Up to 20 characters")
    chat.field("M").and_(chat.page.get_by_role("radio")).click()
    chat.page.get_by_placeholder("Be brief").click()
    for key in ("Control+a", "Backspace", "Enter"):
        chat.page.keyboard.press(key)
    chat.answer("Saved ['Oslo', '', 'M']")
    chat.type(chat.page.locator("#text"), "/fruit name:ba")
    chat.see("#completions li", "Banana").click()
    chat.page.keyboard.press("Enter")
    chat.answer("The bot got fruit-b")
    chat.paste("notes.txt", b"hello")
    chat.tab("Group")
    assert not chat.page.is_visible("#files")
    chat.tab("Thread 1")
    chat.say("/read")
    link = chat.answer("In capitals").locator("a").get_attribute("href")
    assert chat.page.request.get(chat.page.url + link).body() == b"HELLO"
    assert [step.get("slash") for step in steps(chat, "notes.txt")] == [
        "/profile",
        None,
        "/fruit name:fruit-b",
        "/read",
    ]


def test_files_of_one_name_and_a_text_after_a_large_one_arrive_in_order(enter):
    chat = enter("Telegram", "Topic 2")
    for size in (2001, 3_000_000):
        chat.paste("same.bin", size)
        chat.press("Send")
    chat.say("greet")
    assert [next(iter(step)) for step in steps(chat, "Good morning")] == ["attach", "attach", "send"]
    answers = chat.page.locator("#messages .bot .words").all_inner_texts()[-3:]
    assert answers == ["Got 2001 bytes", "Got 3000000 bytes", "Good morning, friend"]


def test_telegrams_cards_keys_polls_inline_results_and_effects_are_drawn(enter):
    chat = enter("Telegram", "DM")
    chat.say("everything")
    chat.see(".card", "invoice 5 XTR")
    kinds = chat.page.locator("#messages .bot .card small").all_inner_texts()
    assert kinds == ["location", "contact", "venue", "dice", "invoice"]
    assert "A guard" not in chat.toml("[invoice")
    chat.say("share")
    chat.press("My number")
    chat.type(chat.field("Name"), "Ada")
    chat.type(chat.field("Phone"), "+4712345")
    chat.page.keyboard.press("Enter")
    chat.answer("Thank you")
    chat.see(".keys button:disabled", "Later")
    chat.say("toppings")
    for topping in ("Ham", "Egg"):
        chat.page.get_by_role("checkbox", name=topping).click()
    chat.press("Vote")
    chat.answer("Votes for [0, 1]")
    chat.see(".poll", "Egg 1 vote")
    chat.say("close")
    chat.see(".poll", "The poll is closed")
    chat.press("More actions")
    chat.page.get_by_role("menuitem", name="Inline").click()
    chat.type(chat.field("Text"), "ap")
    chat.page.keyboard.press("Enter")
    chat.press("apricot")
    chat.see("#messages .user", "An apricot")

    chat = enter("Telegram", "Group")
    chat.say("pin")
    chat.see("#messages .user .who", "pinned")
    assert steps(chat, "expect.prompt") == [{"send": "pin", "expect": {"prompt": "pinned"}}]
    chat.say("privately")
    chat.toml("Not checked: the bot's message in another chat")
    chat.select(chat.page.locator("#by"), "Other")
    chat.say("ban")
    chat.see("#messages .event", "is now banned")
    chat.toml("expect.member")
