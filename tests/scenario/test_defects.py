"""Every broken bot fails for its own reason, and every correct bot passes."""

import pytest

from tests.support import harness

BOTH, TELEGRAM, DISCORD = ("telegram", "discord"), ("telegram",), ("discord",)
VERDICTS = {
    "dead": ("no_reply", BOTH),
    "echo": ("echoed_prompt", BOTH),
    "twice": ("duplicate_reply", BOTH),
    "late-twice": ("duplicate_reply", BOTH),
    "wrong-thread": ("wrong_place", BOTH),
    "general-topic": ("no_reply", TELEGRAM),
    "crossed": ("wrong_place", BOTH),
    "split-fence": ("broken_code_fence", BOTH),
    "lost-chunk": ("wrong_text", BOTH),
    "lost-end": ("wrong_text", BOTH),
    "raw-markdown": ("wrong_formatting", TELEGRAM),
    "parse-error": ("message_refused", TELEGRAM),
    "everyone": ("mass_mention", DISCORD),
    "stuck-stream": ("duplicate_reply", BOTH),
    "endless-edits": ("unsettled", BOTH),
    "leak-then-edit": ("forbidden_text", BOTH),
    "token-leak": ("secret_leak", BOTH),
    "empty-file": ("attachment_mismatch", DISCORD),
    "wrong-file": ("attachment_mismatch", BOTH),
    "directive-leak": ("forbidden_text", BOTH),
    "chatty": ("unexpected_reply", BOTH),
    "ignores-cancel": ("forbidden_text", BOTH),
    "hides-cancel": ("forbidden_text", BOTH),
    "runs-first": ("forbidden_text", BOTH),
    "runs-denied": ("forbidden_text", BOTH),
    "anyone-approves": ("forbidden_text", BOTH),
    "open-door": ("forbidden_text", BOTH),
    "answers-each-photo": ("wrong_count", TELEGRAM),
    "allow-list": ("passed", BOTH),
    "dead-button": ("press_unanswered", BOTH),
    "drops-when-busy": ("wrong_text", BOTH),
    "answers-edits": ("duplicate_reply", BOTH),
    "stays-in-thread": ("unexpected_reply", BOTH),
    "endless-typing": ("wrong_typing", BOTH),
    "types-once": ("wrong_typing", BOTH),
    "raw-error": ("raw_error", BOTH),
    "raw-tags": ("raw_markup", TELEGRAM),
    "crashes": ("bot_exited", BOTH),
    "replay": ("duplicate_reply", BOTH),
    "slow-slash": ("too_slow", DISCORD),
    "stuck-slash": ("unsettled", DISCORD),
    "busy-room-silent": ("no_reply", BOTH),
    "streaming": ("passed", BOTH),
    "replace-preview": ("passed", BOTH),
    "status-first": ("passed", BOTH),
    "three-chunks": ("passed", BOTH),
    "repetitive": ("passed", BOTH),
    "auto-thread": ("passed", DISCORD),
    "quotes-prompt": ("passed", BOTH),
    "file-later": ("passed", BOTH),
    "rich": ("passed", BOTH),
    "embed": ("passed", DISCORD),
    "safe-everyone": ("passed", DISCORD),
    "busy-room": ("passed", BOTH),
    "unicode": ("passed", BOTH),
}
EXPECTED = {(name, platform): {verdict} for name, (verdict, where) in VERDICTS.items() for platform in where}


def verdicts_of_all_defects(folder):
    done = harness("demo", "--all-defects", "--json", cwd=folder, timeout=600)
    found = {(row["name"], row["platform"]): set(row["cells"].values()) for row in done.json["defects"]}
    print(done.err)
    assert done.code == (0 if found == EXPECTED else 1), done.err
    assert list(folder.iterdir()) == []
    return found


@pytest.mark.alone
def test_every_bot_gets_its_exact_verdict_on_each_platform(tmp_path):
    assert verdicts_of_all_defects(tmp_path) == EXPECTED


@pytest.mark.soak
@pytest.mark.parametrize("attempt", range(10))
def test_no_verdict_flakes(tmp_path, attempt):
    assert verdicts_of_all_defects(tmp_path) == EXPECTED
