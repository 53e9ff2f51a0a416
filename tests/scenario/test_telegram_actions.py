"""All that a user can do on Telegram passes with a correct bot, and fails with a broken one."""

import shlex
import sys
from pathlib import Path

from tests.media import mp4, ogg, wav, webp
from tests.support import KEEP_WRITES, harness
from tests.unit.sandbox_telegram.clients import png

BOT = shlex.join([sys.executable, str(Path(__file__).parent / "bots" / "kiosk_bot.py")])
FILES = {"a.png": png(4, 3), "thin.png": png(63, 3), "a.ogg": ogg(2), "a.wav": wav(3)}
FILES |= {"a.mp4": mp4(4, 640, 360), "a.webp": webp(512)}
BOARD, POLL, HELLO = (f'send = "{word}"\nexpect.reply = true' for word in ("board", "poll", "hi"))
INLINE = 'inline = "hey"\nexpect.choices = "Loud"'
PHOTO = '{ path = "a.png", kind = "photo" }'


def attach(name, kind, answer):
    return [f'attach = {{ path = "{name}", kind = "{kind}" }}\nexpect.equals = "{answer}"']


# A name ends in its place.
MEDIA = {
    "photo_thread": attach("a.png", "photo", "A photo, 4 wide"),
    "voice_group": attach("a.ogg", "voice", "A voice note of 2 s"),
    "audio_thread": attach("a.wav", "audio", "Music of 3 s"),
    "video_thread": attach("a.mp4", "video", "A video of 640 by 360"),
    "sticker_dm": attach("a.webp", "sticker", "A sticker, 512 wide"),
    "album_thread": [f'attach = [{PHOTO}, {PHOTO}]\nexpect.equals = "An album of 2"'],
    "location_dm": ['location = [59.9, 10.7]\nexpect.equals = "You are at 59.9, 10.7"'],
    "contact_thread": [
        'contact = { name = "Ada", phone = "+4712345678" }\nexpect.equals = "Ada is a friend"'
    ],
}
CHECKS = MEDIA | {
    "forward_thread": [BOARD, 'forward = "Your move"\nexpect.equals = "From Sandbox Bot: Your move"'],
    "quote_dm": [BOARD, HELLO, 'send = "so"\nreply = "Your move"\nexpect.equals = "You quoted: Your move"'],
    "position_thread": [BOARD, 'click = { row = 2, column = 1 }\nexpect.equals = "2:1 by Tester"'],
    "link_group": ['send = "board"\nexpect.button = { label = "Rules", url = "https://example.com/rules" }'],
    "inline_thread": [
        INLINE,
        'click = { row = 1 }\nexpect.equals = "HEY"\nexpect.formatting = ["bold"]',
        'click = "Like"\nexpect.equals = "liked by Tester"',
    ],
    "second_result_dm": [INLINE, 'click = { row = 2 }\nexpect.equals = "The second"'],
    "choices_group": ['send = "poll"\nexpect.choices = ["Good", "Bad"]'],
    "vote_thread": [POLL, 'vote = "Good"\nexpect.equals = "Tester: Good"'],
    "web_app_dm": [
        'send = "app"\nexpect.link = "https://example.com/app"',
        'web_app = "red"\nexpect.equals = "Picker sent red"',
    ],
    "pay_dm": [
        'send = "tea"\nexpect.contains = "To your door"',
        'pay = true\nexpect.equals = "Paid 350 by post"',
    ],
    "sold_out_dm": ['send = "cake"\nexpect.button = "Pay"', 'pay = true\nexpect.equals = "Sold out"'],
    "other_dm": [HELLO, 'send = "me too"\nby = "other"\nexpect.equals = "Hello, Bystander"'],
    "other_presses_thread": [
        BOARD,
        'click = { row = 1, column = 2 }\nby = "other"\nexpect.equals = "1:2 by Bystander"',
    ],
    "other_votes_group": [POLL, 'vote = "Good"\nby = "other"\nexpect.equals = "Bystander: Good"'],
}
MEMBERS = {
    "leave_group": ['leave = true\nexpect.equals = "Goodbye, Bystander"'],
    "captcha_group": [
        'join = true\nexpect.equals = "Welcome, Bystander"',
        'click = "I am human"\nby = "other"\nexpect.equals = "human by Bystander"',
        'send = "spam"\nby = "other"\nexpect.equals = "Now kicked"',
    ],
}
MISTAKES = {
    "thin_photo_dm": (attach("thin.png", "photo", "x"), "blocked", "at a ratio of at most 20"),
    "two_votes_group": ([POLL, 'vote = ["Good", "Bad"]\nexpect.reply = true'], "failed", "only one answer"),
    "no_invoice_dm": ([HELLO, "pay = true\nexpect.reply = true"], "failed", "latest invoice"),
    "pay_group": ([HELLO, "pay = true\nexpect.reply = true"], "skipped", "the payer's DM"),
    "app_thread": ([HELLO, 'web_app = "x"\nexpect.reply = true'], "skipped", "opened in a DM"),
    "muted_group": (
        ["join = true\nexpect.reply = true", f'{HELLO}\nby = "other"'],
        "failed",
        "they are muted",
    ),
}


def run(folder, checks, *args, bot=BOT):
    for name, content in FILES.items():
        (folder / name).write_bytes(content)
    tables = (
        f'[[check]]\nname = "{name}"\nwhere = "{name.rpartition("_")[2]}"\n'
        + "".join(f"[[check.step]]\n{step}\n" for step in steps)
        for name, steps in checks.items()
    )
    (folder / "m.toml").write_text("".join(tables))
    options = ["--bot-cmd", bot, "--matrix", "m.toml", "--settle", "200ms", "--json", *args]
    done = harness("telegram", "--sandbox", *options, cwd=folder, timeout=600)
    return done, {cell["check"]: cell["status"] for cell in done.json["cells"]} if done.out else {}


def test_each_action_passes_and_a_mistake_in_a_step_is_named(tmp_path):
    mistakes = {name: steps for name, (steps, _, _) in MISTAKES.items()}
    done, statuses = run(tmp_path, CHECKS | MEMBERS | mistakes, "--timeout", "15")
    expected = dict.fromkeys(CHECKS | MEMBERS, "passed") | {name: row[1] for name, row in MISTAKES.items()}
    assert statuses == expected, done.err
    shown = harness("replay", cwd=tmp_path).text
    assert [told for _, _, told in MISTAKES.values() if told not in shown] == []
    assert harness("replay", "--json", cwd=tmp_path).verdicts == done.verdicts


def test_each_action_fails_with_a_broken_bot(tmp_path):
    done, statuses = run(tmp_path, CHECKS | MEMBERS, "--timeout", "1500ms", "--spread", bot=f"BROKEN=1 {BOT}")
    assert statuses == dict.fromkeys(CHECKS | MEMBERS, "failed"), done.err


def test_a_second_bot_does_what_a_bot_can_and_says_why_not_the_rest(tmp_path):
    names = ("photo_thread", "voice_group", "album_thread", "location_dm", "sticker_dm", "choices_group")
    cannot = {
        "contact_thread": "unaddressed",
        "inline_thread": "cannot ask for inline results",
        "vote_thread": "cannot vote",
        "web_app_dm": "cannot open a Mini App",
        "pay_dm": "cannot pay",
        "other_votes_group": "use --sender user",
    }
    checks = {name: CHECKS[name] for name in (*names, *cannot)}
    done, statuses = run(tmp_path, checks, "--sender", "bot", "--timeout", "15")
    assert statuses == dict.fromkeys(names, "passed") | dict.fromkeys(cannot, "skipped"), done.err
    shown = harness("replay", cwd=tmp_path).text
    assert [told for told in cannot.values() if told not in shown] == []


def test_with_spread_each_cell_has_a_lane_of_its_own_that_the_bot_was_told_of(tmp_path):
    (tmp_path / "harness.toml").write_text(KEEP_WRITES)
    script = f'echo "$HARNESS_USER_IDS $HARNESS_CHAT_IDS" > ids; exec {BOT}'
    own = {name: steps for name, steps in CHECKS.items() if not name.startswith("other")}
    done, statuses = run(tmp_path, own, "--spread", "--timeout", "15", bot=shlex.join(["sh", "-c", script]))
    assert statuses == dict.fromkeys(own, "passed"), done.err
    users, chats = (set(map(int, ids.split(","))) for ids in (tmp_path / "ids").read_text().split())
    assert users == {
        5210048113,
        5310077241,
        7220061873,
        *range(6000000001, 6000000008),
        *range(6100000001, 6100000004),
    }
    assert chats == {-1002140057791, -1002150000001, -1002150000002, -1002150000003}
