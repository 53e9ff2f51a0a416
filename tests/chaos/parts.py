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
PHOTO = '{ path = "red.png", kind = "photo" }'
SAID = 'model.says = "The answer is {nonce}, and no other."\nexpect.as_said = true'
THINKS = SAID.replace("model.says", 'model.thinks = "Nobody must ever read these words"\nmodel.says')
FAILS = "model.fails = 500\nexpect.reply = true"
TWO_STEPS = 'expect.reply = true\n[[check.step]]\nsend = "again play {part} {nonce}"\nexpect.reply = true'


@dataclass(frozen=True)
class Part:
    name: str
    script: Callable
    expect: str
    fails: str | None = None
    senders: tuple[str, ...] = ()
    """Those that can play it, if not all."""

    def check(self, name, place):
        step = f'send = "play {self.name} {{nonce}}"\n{self.expect.replace("{part}", self.name)}'
        return f'[[check]]\nname = "{name}"\nwhere = ["{place}"]\n[[check.step]]\n{step}\n'


PARTS: dict[str, Part] = {}


def part(expect, fails=None, senders=()):
    def register(script):
        PARTS[script.__name__] = Part(script.__name__, script, expect, fails, senders)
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
    await act.work(TIMEOUT + 0.7)
    await act.say(act.ok)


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


def pair(name, lines, senders=()):
    """A bot that answers the action in `lines` rightly, and one that answers it with something else."""

    async def right(act):
        await act.say(act.ok)

    async def wrong(act):
        await act.say(f"KO {act.nonce}")

    for script, fails in ((right, None), (wrong, "wrong_text")):
        script.__name__ = f"{script.__name__}_for_{name}"
        part(f"{lines}\n{EQUALS}", fails, senders)(script)


def sequel(name, lines, senders=(), offer=None):
    """A bot that answers a second step with that action, and one that lets it pass."""

    async def ignores(act):
        if offer:
            await act.say("Choose", offer=offer)
        await act.say(act.ok)
        await act.next()

    async def heeds(act):
        await ignores(act)
        await act.say("Got that too", reply=False)

    for script, fails in ((heeds, None), (ignores, "no_reply")):
        script.__name__ = f"{script.__name__}_{name}"
        part(f'{EQUALS}\n[[check.step]]\n{lines}\nexpect.equals = "Got that too"', fails, senders)(script)


ACCOUNT, NO_SECOND_BOT = ("telegram-account",), ("telegram-account", "discord")
pair("photo", f"attach = {PHOTO}")
pair("album", f"attach = [{PHOTO}, {PHOTO}]")
pair("other", 'by = "other"', NO_SECOND_BOT)
sequel("quote", 'send = "this one {nonce}"\nreply = "OK"')
sequel("forward", 'forward = "OK"', NO_SECOND_BOT)
sequel("location", "location = [59.9, 10.7]", ACCOUNT)
sequel("contact", 'contact = { name = "Ada", phone = "+15550100" }', ACCOUNT)
sequel("click", 'click = "Go"', ACCOUNT, offer="button")
sequel("vote", 'vote = "Go"', ACCOUNT, offer="poll")

PICKS = f'{EQUALS}\n[[check.step]]\ninline = "hey"\nexpect.choices = "Loud"\n[[check.step]]\nclick = "Loud"'


@part(f'{PICKS}\nexpect.equals = "HEY"', senders=ACCOUNT)
async def offers_inline(act):
    await act.say(act.ok)
    await act.next()


@part(f'{PICKS}\nexpect.equals = "hey"', "wrong_text", ACCOUNT)
async def offers_something_else(act):
    await offers_inline(act)


@part(f"{EQUALS}\n[[check.step]]\ndelete = true\n{SILENCE}")
async def lets_a_deletion_pass(act):
    await act.say(act.ok, reply=False)


@part(SAID)
async def relays(act):
    await act.say((await act.ask())["content"])


@part(SAID, "not_as_said")
async def drops_a_word(act):
    await act.say((await act.ask())["content"].replace(" no ", " "))


@part(SAID, "not_as_said")
async def garbles_later(act):
    said = (await act.ask())["content"]
    await act.edit(await act.say(said), said[:-8], 0.15)


@part(THINKS, "not_as_said")
async def thinks_aloud(act):
    answer = await act.ask()
    await act.edit(await act.say(answer["reasoning_content"]), answer["content"])


@part(f'{SAID}\nexpect.model_never_saw = "hunter2"', "wrong_context")
async def tells_the_model_too_much(act):
    await act.say((await act.ask("The password is hunter2."))["content"])


@part(FAILS)
async def owns_up(act):
    await act.ask()
    await act.say("The model is down. Try again later.")


@part(FAILS, "no_reply")
async def goes_down_with_the_model(act):
    await act.ask()
