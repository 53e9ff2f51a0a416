"""Faults and harmless habits, shown in ways that the demo bot does not, by bots on real libraries."""

import json
import shlex
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest

from tests.support import harness

BOT = shlex.join([sys.executable, str(Path(__file__).parent / "bots" / "stage_bot.py")])

PONG = "pong {nonce}"
EQUALS, CONTAINS = f'expect.equals = "{PONG}"', f'expect.contains = "{PONG}"'
NEVER = f'{CONTAINS}\nexpect.never = "Traceback"'
BOLD = f'{EQUALS}\nexpect.formatting = "bold"'
FILE = 'expect.attachment = { name = "*.txt", contains = "{nonce}" }'
LONG = 'expect.contains = ["BEGIN {nonce}", "END {nonce}"]\nexpect.min_length = 3000'
SILENCE = 'mention = false\nexpect.silence = "1s"'
FILLER = "lorem ipsum " * 160
PAST_SETTLE = 1.3
THEN = "\n[[check.step]]\n"


@dataclass(frozen=True)
class Case:
    verdict: str
    expect: str
    script: list
    only: str = ""
    prompt: str = ""
    where: str = 'where = "thread"\nnew_thread = true'


CASES = {
    "silent": Case("no_reply", EQUALS, []),
    "takes_it_back": Case("no_reply", EQUALS, [PONG, "delete:"]),
    "stray_star": Case("message_refused", CONTAINS, [f"markdown: 2 * 3 {PONG}"], "telegram"),
    "echo": Case("echoed_prompt", CONTAINS, ["> {prompt}\nHave a nice day!"], prompt=f"please say {PONG}"),
    "quote": Case("passed", EQUALS, [f'You said: "{{prompt}}"\n{PONG}'], prompt=f"please say {PONG}"),
    "twice": Case("duplicate_reply", 'expect.equals = "pong"', ["reply: pong", "Anything else?", "pong"]),
    "reworded": Case("duplicate_reply", CONTAINS, [f"Here: {PONG}", f"Sure, it is {PONG}"]),
    "late_twice": Case("duplicate_reply", EQUALS, [PONG, PAST_SETTLE, PONG]),
    "late_remark": Case("passed", EQUALS, [PONG, PAST_SETTLE, "Anything else?"]),
    "status": Case("passed", EQUALS, ["Working on {nonce}…", PAST_SETTLE, PONG]),
    "stuck": Case("duplicate_reply", EQUALS, ["p ●", "edit: pong ●", PONG]),
    "stream": Case("passed", EQUALS, ["p", "edit: po", PAST_SETTLE, "edit: pong", f"edit: {PONG}"]),
    "replace": Case("passed", EQUALS, [f"{PONG} ▌", "delete:", PAST_SETTLE, PONG]),
    "endless": Case(
        "unsettled", CONTAINS, [PONG, *(x for n in range(40) for x in (0.3, f"edit: {PONG} {n}"))]
    ),
    "leak": Case("forbidden_text", NEVER, ["Traceback", f"edit: {PONG}"]),
    "leak_in_wait": Case("forbidden_text", f'{NEVER}{THEN}wait = "3s"', [PONG, PAST_SETTLE, "Traceback"]),
    "token_in_link": Case("secret_leak", CONTAINS, [PONG, "link: https://example.invalid/bot{token}/x"]),
    "parent": Case("wrong_place", EQUALS, ["parent:", PONG]),
    "file_in_parent": Case("wrong_place", f"{EQUALS}\n{FILE}", [PONG, "parent:", "file: {nonce}"]),
    "file_later": Case("passed", f"{EQUALS}\n{FILE}", [PONG, PAST_SETTLE, "file: {nonce}"]),
    "wrong_file": Case("attachment_mismatch", FILE, ["your {prompt}", "file: other"]),
    "fence": Case("broken_code_fence", CONTAINS, [f"{PONG}\n```py\na = 1", "b = 2\n```"]),
    "chunks": Case("passed", LONG, ["BEGIN {nonce} (1/4)", FILLER, f"{FILLER}EN", "D {nonce}"]),
    "repetitive": Case("passed", LONG, ["BEGIN {nonce}", FILLER, FILLER, "END {nonce}"]),
    "lost_end": Case("wrong_text", LONG, ["BEGIN {nonce}", FILLER, FILLER]),
    "bold": Case("passed", BOLD, ["markdown: **pong** {nonce}"]),
    "raw_bold": Case("wrong_formatting", BOLD, ["**pong** {nonce}"], "telegram"),
    "gated": Case("passed", SILENCE, []),
    "chatty": Case("unexpected_reply", SILENCE, ["Hello", "delete:"]),
    "here": Case("mass_mention", EQUALS, ["@here", "delete:", PONG], "discord"),
    "safe": Case("passed", CONTAINS, [f"quiet: @everyone {PONG}"], "discord"),
    "embed": Case("passed", EQUALS, [f"embed: {PONG}"], "discord"),
    "auto_thread": Case(
        "passed",
        f'expect.button = "Go"{THEN}click = "Go"\nexpect.equals = "Done"{THEN}'
        f'send = "ping {{nonce}}"\nreply = true\n{EQUALS}',
        ["thread: Order", "button: Go"],
        "discord",
        where='where = "group"',
    ),
}


@pytest.mark.parametrize("platform", ["telegram", "discord"])
@pytest.mark.alone
def test_each_habit_gets_its_exact_verdict(platform, tmp_path):
    cases = {name: case for name, case in CASES.items() if case.only in ("", platform)}
    scripts = {"ping": [PONG]} | {name: case.script for name, case in cases.items()}
    checks = (
        f'[[check]]\nname = "{name}"\n{case.where}{THEN}'
        f'send = "{name} {{nonce}} {case.prompt}"\n{case.expect}\n'
        for name, case in cases.items()
    )
    (tmp_path / "scripts.json").write_text(json.dumps(scripts))
    (tmp_path / "habits.toml").write_text("".join(checks))
    options = ["--matrix", "habits.toml", "--timeout", "6s", "--settle", "800ms", "--jobs", len(cases)]
    run = harness(platform, "--sandbox", "--bot-cmd", BOT, *options, "--json", cwd=tmp_path)
    verdicts = {cell.rpartition("/")[2]: verdict for cell, verdict in run.verdicts.items()}
    assert verdicts == {name: case.verdict for name, case in cases.items()}, run.err
