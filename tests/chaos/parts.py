"""What the bots of the chaos run do, each with its check and the reason for which it must fail."""

from collections.abc import Callable
from dataclasses import dataclass

TIMEOUT, SETTLE, PROMPTLY, QUIET = 2.0, 0.4, 0.6, 0.6

EQUALS = 'expect.equals = "OK {nonce}"'
NEVER = f'{EQUALS}\nexpect.never = "oops"'
FAST = f"{EQUALS}\nexpect.first_within = {PROMPTLY}"
SILENCE = f"expect.silence = {QUIET}"
FILE = 'expect.attachment = { name = "a.txt", contains = "{nonce}" }'
LONG = 'expect.contains = ["first half", "second half"]\nexpect.messages = 2'
TWO_STEPS = 'expect.reply = true\n[[check.step]]\nsend = "again play {part} {nonce}"\nexpect.reply = true'


@dataclass(frozen=True)
class Part:
    name: str
    script: Callable
    expect: str
    fails: str | None = None

    def check(self, name, place):
        step = f'send = "play {self.name} {{nonce}}"\n{self.expect.replace("{part}", self.name)}'
        return f'[[check]]\nname = "{name}"\nwhere = ["{place}"]\n[[check.step]]\n{step}\n'


PARTS: dict[str, Part] = {}


def part(expect, fails=None):
    def register(script):
        PARTS[script.__name__] = Part(script.__name__, script, expect, fails)
        return script

    return register


@part(EQUALS)
async def instant(act):
    await act.say(act.ok)


@part("expect.reply = true")
async def bare(act):
    await act.say("hello", reply=False)


@part(FAST)
async def prompt(act):
    await act.say(act.ok, 0.05)


@part(NEVER)
async def discreet(act):
    await act.say(act.ok, 0.1)


@part(EQUALS)
async def streaming(act):
    message = await act.say("O▌")
    for text in ("OK▌", f"{act.ok[:6]}▌", act.ok):
        await act.edit(message, text)


@part(EQUALS)
async def status_first(act):
    await act.say("Working…")
    await act.say(act.ok, 2 * SETTLE)


@part(EQUALS)
async def replaces_preview(act):
    preview = await act.say(f"{act.ok}▌")
    await act.say(act.ok, 0.05)
    await act.delete(preview)


@part(LONG)
async def chunks(act):
    await act.say("first half", reply=False)
    await act.say("second half", 0.05, reply=False)


@part(FILE)
async def file(act):
    await act.say("here", file=act.nonce.encode())


@part(SILENCE)
async def silent(act):
    pass


@part(TWO_STEPS)
async def two_answers(act):
    await act.say(f"answer {act.heard}", reply=False)


@part(EQUALS, "no_reply")
async def dead(act):
    pass


@part(EQUALS, "no_reply")
async def too_late(act):
    await act.say(act.ok, TIMEOUT + 0.7)


@part(FAST, "too_slow")
async def sluggish(act):
    await act.say(act.ok, PROMPTLY + 0.4)


@part(EQUALS, "wrong_text")
async def wrong(act):
    await act.say(f"KO {act.nonce}")


@part(EQUALS, "duplicate_reply")
async def twice(act):
    await act.say(act.ok)
    await act.say(act.ok, 0.05)


@part(EQUALS, "duplicate_reply")
async def twice_later(act):
    await act.say(act.ok)
    await act.say(act.ok, 2 * SETTLE)


@part(EQUALS, "wrong_text")
async def spoils(act):
    await act.edit(await act.say(act.ok), "error", 0.15)


@part(EQUALS, "no_reply")
async def retracts(act):
    await act.delete(await act.say(act.ok), 0.15)


@part(NEVER, "forbidden_text")
async def slips_and_edits(act):
    await act.edit(await act.say("oops"), act.ok)


@part(NEVER, "forbidden_text")
async def edits_and_restores(act):
    message = await act.say(act.ok)
    await act.edit(message, "oops")
    await act.edit(message, act.ok)


@part(NEVER, "forbidden_text")
async def slips_and_deletes(act):
    await act.say(act.ok)
    await act.delete(await act.say("oops", 0.1))


@part(EQUALS, "wrong_place")
async def astray(act):
    await act.say(act.ok, astray=True)


@part(FILE, "attachment_mismatch")
async def wrong_file(act):
    await act.say("here", file=b"404")


@part(SILENCE, "unexpected_reply")
async def chatty(act):
    await act.say("hello", 0.2, reply=False)


@part(SILENCE, "unexpected_reply")
async def blurts_and_deletes(act):
    await act.delete(await act.say("hello", 0.2, reply=False))
