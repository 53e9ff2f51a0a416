import os
import re
import shutil
import subprocess
import zipfile
from dataclasses import replace
from xml.etree import ElementTree

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from harness.core.actions import Action
from harness.core.chat_events import Deleted, Seen
from harness.core.reasons import Reason, Status
from harness.core.results import Explanation, NearMiss, Shard, TryResult
from harness.core.run_events import ConversationBegan, StepBegan
from harness.core.sandbox_events import BotExited, Refused
from harness.core.transcript import Entry, Header, Transcript
from harness.core.values import Attachment, Author, Environment, Lane, Message, Place, Platform, Role
from harness.redact import Secret
from harness.report.chats import chats_of
from harness.report.junit import junit_xml
from harness.report.markdown import run_summary
from harness.run.transcripts import Plan, write_transcript
from tests.unit.evidence.desk import Desk, cell, result

MARKUP = '</div><script>document.title="ran"</script><img src=x>\n```\n# heading [link](y) <b>\x00'
LANE = Lane(Place.DM, 7001002003)


def converse(desk, text, *cells, file="a.txt", lane=LANE, **more):
    """A run in which the bot edits one message and deletes another."""
    first = cells[0]
    prompt = Message(1, lane, Author(11, Role.SENDER), "the prompt")
    answer = Message(2, lane, Author(12, Role.BOT), "first draft", reply_to=1)
    events = (
        ConversationBegan("s", first.id, 0, (lane,), {"nonce": "n0nceabcde"}),
        Seen(prompt),
        Seen(replace(answer, text=text, edited=5.0, attachments=(Attachment("1", file, "text/plain", 3),))),
        Seen(answer),
        Seen(replace(answer, id=3, text="taken back")),
        Deleted(lane.chat, 3),
    )
    found = result(*cells, **more)
    header = Header(found.run, Platform.TELEGRAM, Environment.LIVE)
    transcript = Transcript(header, tuple(Entry(at, event) for at, event in enumerate(events)))
    path, digest = write_transcript(desk.root, transcript, Plan())
    desk.writer.write(replace(found, transcript_sha256=digest), commit=None)
    return found, path


def test_junit_tells_failed_from_blocked_from_skipped():
    reasons = (None, "no_reply", "rate_limited", "undecided", "no_lane")
    root = ElementTree.fromstring(junit_xml([result(*(cell(f"telegram/dm/{r}", r) for r in reasons))]))
    assert [root[0].get(key) for key in ("tests", "failures", "errors", "skipped")] == ["5", "1", "2", "1"]
    assert root.find(".//testcase[@name='telegram/dm/no_reply']/failure").get("type") == "no_reply"


def test_junit_keeps_to_what_jenkins_schema_allows():
    root = ElementTree.fromstring(junit_xml([result(cell("telegram/dm/ping", "no_lane"))]))
    assert set(root.attrib) <= {"name", "time", "tests", "failures", "errors"}
    assert {part.tag for part in root.find(".//testcase")} <= {"skipped", "error", "failure", "system-out"}
    assert root.find("testsuite/properties/property[@name='telegram/dm/ping.tries']").get("value") == "1"


def test_every_format_gives_the_pass_rate_and_latency_of_a_repeated_cell(desk):
    tries = (
        *(TryResult(Status.PASSED, None, ms) for ms in (100, 200, 900)),
        TryResult(Status.FAILED, Reason.NO_REPLY),
    )
    repeated = replace(cell(reason="no_reply"), tries=tries)
    desk.prove(repeated)
    for text in (run_summary([result(repeated)]), desk.run("report", "-o", "-").out):
        assert "3 of 4 tries passed, pass rate 75%" in text
        assert "p50 200 ms, p95 900 ms" in text
    assert "try 4: no_reply" in junit_xml([result(repeated)])


def test_a_name_that_holds_a_secret_is_withheld():
    Secret("hunter2")
    leaky = [result(cell("telegram/dm/hunter2"))]
    assert "hunter2" not in junit_xml(leaky) + run_summary(leaky)


def test_the_report_shows_each_platforms_newest_run_and_what_changed(desk):
    desk.prove(cell(), cell("telegram/dm/order", "no_reply"), run="aa11", commit="b2" * 20)
    for index, check in enumerate([cell(reason="wrong_text"), cell("telegram/dm/order", ms=900)], 1):
        desk.prove(check, shard=Shard(index, 2, "5" * 64))
    desk.prove(cell("discord/group/fresh"))
    assert desk.run("report", "-o", "out/report.md").code == 0
    text = (desk.root / "out" / "report.md").read_text()
    assert "- `telegram/dm/ping`: regressed: was passed" in text
    assert "- `telegram/dm/order`: fixed: was failed (no_reply)" in text
    assert "900 ms (600 ms slower)" in text
    assert "- `discord/group/fresh`: new" in text
    assert "no earlier run" in desk.run("report", "aa1", "-o", "-").out


def test_a_report_is_built_only_from_proofs_that_verify(desk):
    path = desk.prove(cell(reason="no_reply"))
    path.write_text(path.read_text().replace("failed", "passed"))
    assert desk.run("report").code == 2
    assert not (desk.root / "report.html").exists()


def test_the_transcript_report_is_private_and_needs_the_unchanged_transcript(desk):
    _, transcript = converse(desk, "final", cell())
    page = desk.root / desk.run("report", "--transcript").out.strip()
    assert (page.parent.name, page.stat().st_mode & 0o777) == (".harness", 0o600)
    assert re.search(
        "PRIVATE.*the prompt.*edited.*first draft.*final.*deleted.*taken back", page.read_text(), re.S
    )
    transcript.write_text(transcript.read_text().replace("final", "other"))
    assert desk.run("report", "--transcript").code == 2


def test_a_bots_text_stays_text_in_markdown(desk):
    converse(desk, MARKUP, cell(), file=MARKUP)
    rendered = MarkdownIt().render(desk.run("report", "--transcript", "--format", "markdown", "-o", "-").out)
    assert "# heading [link](y) &lt;b&gt;" in rendered
    assert not re.search("<(script|img|a|b|h1)[ >]", rendered)


def test_a_bot_cannot_draw_on_the_terminal_through_markdown(desk):
    converse(desk, "\x1b[2Jall\rpassed", cell())
    assert r"\x1b[2Jall\rpassed" in desk.run("report", "--transcript", "--format", "Markdown", "-o", "-").out


@pytest.mark.skipif(not shutil.which("chromium"), reason="chromium is not installed")
def test_a_bots_text_stays_text_in_a_browser(desk, tmp_path):
    converse(desk, MARKUP, cell(reason="wrong_text"), file=MARKUP)
    page = desk.root / desk.run("report", "--transcript").out.strip()
    flags = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking"
    flags += " --disable-component-update --disable-sync --dump-dom"
    flags += " --no-sandbox" * (hasattr(os, "geteuid") and os.geteuid() == 0)
    command = ["chromium", *flags.split(), f"--user-data-dir={tmp_path / 'profile'}", page.as_uri()]
    dom = subprocess.run(command, capture_output=True, text=True, timeout=120, check=True).stdout
    assert "<title>PRIVATE: harness report: Not ready" in dom
    assert "&lt;script&gt;" in dom
    assert not re.search(r"<(script|img|link|iframe|b)[ >]|url\(|href=", dom)
    assert all(f'<section id="{name}">' in dom for name in ("checks", "changes", "gates", "cells", "chats"))


WORDS = st.text("ghijkmnpqrstuvwxyzÄж", min_size=12, max_size=24)
IDS = st.integers(10**9, 10**18)


@settings(max_examples=12, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.tuples(WORDS, WORDS, WORDS, WORDS, WORDS), IDS, IDS, st.sampled_from(Reason))
def test_nothing_planted_in_a_run_reaches_anything_shareable(tmp_path_factory, words, chat, topic, reason):
    secret, said, file, nonce, bot = (kind + word for kind, word in zip("sdfnb", words, strict=True))
    chat, topic = chat * 10 + 7, topic * 10 + 3
    desk = Desk(tmp_path_factory.mktemp("leak"))
    desk.configure(
        f'[telegram]\nbot = "@{bot.encode("ascii", "ignore").decode()}_bot"\ngroup = -{chat}\n'
        f'[vars]\nnote = "{said}"\n[hooks]\nrestart = ["{file}"]'
    )
    Secret(secret)
    text = f"{secret} {said} {file} {nonce} {chat} {topic}"
    lane = Lane(Place.THREAD, -chat, topic)
    why = Explanation(text, text, text, (NearMiss(text, text),), file, 3, text)
    leaky = cell(reason=reason, explanation=why, lanes=(lane,), nonces=(nonce,), conversations=(nonce,))
    found, _ = converse(desk, text, leaky, file=file, lane=lane, target=f"telegram @{bot} -{chat}")
    (desk.live / f"{file}.json").write_text(text)

    shared = [junit_xml([found]), run_summary([found])]
    shared += [desk.run("report", "--format", form, "-o", "-").out for form in ("html", "markdown")]
    assert desk.run("proofs", "bundle").code == 0
    with zipfile.ZipFile(desk.root / "harness-support.zip") as bundle:
        shared += [name + bundle.read(name).decode() for name in bundle.namelist()]
    assert all(shared)
    for planted in (secret, said, file, nonce, bot, str(chat), str(topic), str(desk.root)):
        assert planted not in "".join(shared)
    private = desk.run("report", "--transcript", "-o", "-").out
    assert (said in private, secret in private) == (True, False)


def test_a_chat_shows_the_bots_refused_calls_and_its_exit():
    events = (
        ConversationBegan("s", cell().id, 0, (LANE,), {"nonce": "n0nceabcde"}),
        StepBegan("s", 0, Action.SEND, LANE, "hi"),
        Refused("sendMessage", "too long", LANE),
        BotExited(1, "KeyError"),
    )
    header = Header("1", Platform.TELEGRAM, Environment.SANDBOX)
    (chat,) = chats_of(Transcript(header, tuple(Entry(at, event) for at, event in enumerate(events))))
    said = ["the bot's call sendMessage was refused: too long", "the bot exited with 1\nKeyError"]
    assert [line.text for line in chat.lines] == said


@pytest.mark.parametrize(("stored", "packed"), [('{"calls": []}', True), ("a private note", False)])
def test_a_bundle_takes_a_runs_calls_only_in_their_own_format(desk, stored, packed):
    desk.prove(cell(), run="ab")
    (desk.root / ".harness/runs/ab").mkdir(parents=True)
    (desk.root / ".harness/runs/ab/telegram.calls.json").write_text(stored)
    desk.run("proofs", "bundle", "-o", "b.zip")
    assert ("calls/ab-telegram.json" in zipfile.ZipFile(desk.root / "b.zip").namelist()) is packed


@pytest.mark.parametrize("form", ["html", "markdown"])
def test_the_headline_is_the_doctors_and_every_standing_failure_is_named(desk, form):
    broken = [f"telegram/dm/broken{number}" for number in range(5)]
    desk.configure(requires=["telegram/dm/ping", *broken])
    desk.prove(*(cell(name, "no_reply") for name in broken), age=60)
    desk.prove(cell())
    text = desk.run("report", "--format", form, "-o", "-").out
    headlines = re.findall(
        r"<title>harness report: (.*)</title>|<h1.*>(.*)</h1>|^## harness: (.*)", text, re.M
    )
    assert {"".join(found) for found in headlines} == {"Not ready: 1 fail, 1 pass."}
    for name in broken:
        assert re.search(rf"{name} failed [^;]*\(no_reply\)[^;]*{Reason.NO_REPLY.summary}", text)


def test_a_blocked_run_of_a_check_that_no_gate_needs_leaves_the_headline_ready(desk):
    desk.prove(cell(), age=60)
    desk.prove(cell("telegram/dm/extra", "rate_limited"))
    assert "<title>harness report: Ready" in desk.run("report", "-o", "-").out


def test_the_next_step_names_the_projects_matrix_as_the_doctor_does(desk):
    (desk.root / "checks").mkdir()
    matrix = '[[check]]\nname = "ping"\nwhere = "dm"\n[[check.step]]\nsend = "a"\nexpect.reply = true\n'
    (desk.root / "checks/shop.toml").write_text(matrix)
    desk.configure('matrices = ["checks/shop.toml"]')
    desk.prove(cell(reason="no_reply"))
    assert "--matrix checks/shop.toml" in desk.run("report", "-o", "-").out


def test_each_conversation_of_a_flaky_cell_has_its_own_tries_verdict(desk):
    tries = (TryResult(Status.PASSED, None), TryResult(Status.FAILED, Reason.NO_REPLY))
    converse(desk, "final", replace(cell(reason="no_reply"), tries=tries))
    assert '<summary><span class="tag passed">' in desk.run("report", "--transcript", "-o", "-").out
    converse(desk, "final", replace(cell(reason="no_reply"), tries=tries[::-1]))
    chats = desk.run("report", "--transcript", "-o", "-").out.partition("Conversations")[2]
    assert Reason.NO_REPLY.summary in chats
