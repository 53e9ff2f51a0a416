"""One round of the chaos run: a server, a weather and some bots, through the real runner and driver."""

import importlib
import random
import time
from collections import Counter
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from unittest import mock

import anyio

from harness import redact
from harness.config.project import load_project
from harness.config.resolve import TargetFlags
from harness.core.chat_events import Seen
from harness.core.model import ModelOptions
from harness.core.run_events import Acted, HistoryRead
from harness.core.values import Platform
from harness.drivers.calls import TIMEOUTS
from harness.matrix.load import parse_matrix
from harness.matrix.resolve import Overrides
from harness.run.execute import execute
from harness.run.replay import replay
from harness.run.request import RunRequest
from harness.sandbox.base import Switches
from harness.sandbox.host import LocalSandbox
from harness.sandbox.model.server import serve as serve_model
from tests.chaos.network_faults import WEATHERS
from tests.chaos.parts import PARTS, PROMPTLY, SETTLE, TIMEOUT
from tests.chaos.scripted_bots import ScriptedBot
from tests.support import ROOT

SENDERS = {
    "telegram-account": (Platform.TELEGRAM, "user"),
    "telegram-second-bot": (Platform.TELEGRAM, "bot"),
    "discord": (Platform.DISCORD, "bot"),
}
LONGEST_ROUND = 120
_THREADS = range(101, 107)
_LOADED_LATE = (
    "drivers.telegram.account",
    "drivers.telegram.second_bot",
    "drivers.discord.driver",
    "drivers.discord.pushes",
    "sandbox.telegram.server",
    "sandbox.discord.server",
)
_venue = ContextVar("venue")


@dataclass(frozen=True)
class Round:
    sender: str
    weather: str
    seed: int
    cells: int

    def __str__(self):
        return f"{self.sender} {self.weather} {self.seed}"


@dataclass
class Tally:
    verdicts: Counter = field(default_factory=Counter)
    """By sender, weather, whether the bot is correct, and status."""
    prompts: int = 0
    throttled_cells: int = 0
    replies_before_result: int = 0
    stalled: int = 0
    """Cells left out, because this machine was too busy for the bot to play its part."""
    breaches: list[str] = field(default_factory=list)

    def count(self, **wanted):
        names = ("sender", "weather", "correct", "status")
        rows = ((dict(zip(names, key, strict=True)), n) for key, n in self.verdicts.items())
        return sum(n for row, n in rows if wanted.items() <= row.items())


@contextmanager
def quickened():
    """The harness's own limits, cut down in proportion to the checks' timeouts."""

    @asynccontextmanager
    async def venue(*args, **options):
        yield _venue.get()

    with (
        mock.patch.multiple(TIMEOUTS, answer=2, outage=4, unspecified_waits=(0.1, 0.2, 0.4, 0.8), quiet=3),
        mock.patch("harness.judge.doubts._RECONNECT_GRACE", 3),
        mock.patch("harness.sandbox.host.open_sandbox", venue),
        # Rounds share one event loop, so one round's wait for the disk would be a fault in all the others.
        mock.patch("os.fsync"),
        mock.patch("harness.redact._known", set()),
    ):
        yield


def _cast(round, dice):
    parts, deck = [p for p in PARTS.values() if not p.senders or round.sender in p.senders], []
    while len(deck) < round.cells:
        deck += dice.sample(parts, len(parts))
    # Discord's DM is polled, which misses a short-lived revision in any weather.
    places = ["thread"] * 8 + ["group"] + ["dm"] * (round.sender == "telegram-account")
    return {f"{part.name}_{n}": (part, dice.choice(places)) for n, part in enumerate(deck[: round.cells])}


@asynccontextmanager
async def _serving(platform, switches, starting):
    """Every text is searched for every secret that the process knows, so a round takes its own away."""
    serve = importlib.import_module(f"harness.sandbox.{platform}.server").serve
    async with AsyncExitStack() as stack:
        async with starting:
            before = set(redact._known)
            server = await stack.enter_async_context(serve(switches, _THREADS))
            server.settings()
            stack.callback(redact._known.difference_update, redact._known - before)
        yield server


class Pulse:
    """Notes when the event loop stood still: then neither the bot nor the harness could keep time."""

    def __init__(self):
        self._stalls = []

    async def beat(self):
        while True:
            due = time.monotonic() + 0.02
            await anyio.sleep(0.02)
            if (now := time.monotonic()) - due > 0.05:
                self._stalls.append((due, now))

    def lost(self, start, end):
        return sum(max(min(end, until) - max(start, since), 0) for since, until in self._stalls)


async def play(round, folder, tally, starting, pulse):
    (platform, sender), weather = SENDERS[round.sender], WEATHERS[round.weather]
    dice = random.Random(str(round))
    cast = _cast(round, dice)
    text = "".join(part.check(name, place) for name, (part, place) in cast.items())
    switches = Switches(faults_for="sender", seed=round.seed)
    switches.clock_skew = weather.switches.get("clock_skew", 0)
    folder.mkdir()
    async with (
        _serving(platform, switches, starting) as server,
        serve_model(ModelOptions()) as model,
        anyio.create_task_group() as tasks,
    ):
        bot, began = ScriptedBot(server, PARTS, tasks, model.url), []

        async def begin(call):
            if not began:
                began.append(True)
                for name, value in weather.switches.items():
                    setattr(switches, name, value)
                if weather.course:
                    tasks.start_soon(weather.course, server, bot, dice)

        _venue.set(LocalSandbox({platform: server}, None, model))
        request = RunRequest(
            load_project(folder),
            (platform,),
            (parse_matrix(text, "chaos.toml", folder=ROOT / "matrices"),),
            flags=TargetFlags(sender=sender),
            sandbox=True,
            use_secrets=False,
            timeout=TIMEOUT,
            settle=SETTLE,
            commit="0" * 40,
            before_each=begin,
        )
        with anyio.move_on_after(LONGEST_ROUND) as limit:
            outcome = await execute(request)
        tasks.cancel_scope.cancel()
    if limit.cancelled_caught:
        tally.breaches.append(f"{round}: still waiting after {LONGEST_ROUND} s")
    else:
        _audit(round, cast, bot, outcome, tally, pulse)


def _audit(round, cast, bot, outcome, tally, pulse):
    (result,), (transcript,) = outcome.results, outcome.transcripts.values()
    path = outcome.transcript_dir / f"{result.platform}.jsonl"

    def breach(what):
        tally.breaches.append(f"{round}: {what} ({path})")

    tally.prompts += len(bot.prompts)
    for text, times in Counter(bot.prompts).items():
        if times > 1:
            breach(f"sent {times} times: {text}")
    if replay(path, (), {}, Overrides())[1] != list(result.cells):
        breach("the replay differs from the run")
    tally.replies_before_result += _replies_before_result(transcript)
    for cell in result.cells:
        part, attempt = cast[cell.id.check][0], cell.tries[0]
        acts = [act for nonce in attempt.nonces for act in bot.acts.get(nonce, ())]
        if not _played_in_time(part, acts, attempt, transcript, pulse, WEATHERS[round.weather]):
            tally.stalled += 1
            continue
        tally.verdicts[round.sender, round.weather, not part.fails, str(cell.status)] += 1
        tally.throttled_cells += attempt.throttled_ms > 0
        about = f"{cell.id.name}, conversation {','.join(attempt.conversations)}"
        if cell.status == "passed" and part.fails:
            breach(f"false pass: {about}")
        elif cell.status == "failed" and not part.fails:
            breach(f"a correct bot failed: {about}: {cell.reason}")
        elif cell.status == "passed" and not acts:
            breach(f"passed, though the server has no prompt: {about}")
        elif cell.status == "skipped":
            breach(f"skipped: {about}: {cell.reason}")
        elif round.weather == "calm" and cell.reason != part.fails:
            breach(f"{cell.reason} with no fault: {about}")


def _replies_before_result(transcript):
    answered, found = set(), 0
    for event in (entry.event for entry in transcript.entries):
        if isinstance(event, Seen):
            answered.add(event.message.reply_to)
        found += isinstance(event, Acted) and event.prompt in answered
    return found


def _played_in_time(part, acts, attempt, transcript, pulse, weather):
    if part.fails and attempt.status == "passed":
        # No run can see what a bot does after the last reading of its lane.
        return all(act.finished and _seen(act, attempt, transcript, pulse) for act in acts)
    if weather.freezes or attempt.status != "failed" or attempt.reason == part.fails:
        return True
    span, spare = (PROMPTLY, PROMPTLY / 3) if "first_within" in part.expect else (TIMEOUT, TIMEOUT / 4)
    return all(pulse.lost(act.heard - span, act.heard + span) < spare for act in acts)


def _seen(act, attempt, transcript, pulse):
    reads = [e.event for e in transcript.entries if isinstance(e.event, HistoryRead)]
    last = max((read.began for read in reads if read.lane in attempt.lanes), default=0)
    sent = next(e.at for e in transcript.entries if act.nonce in getattr(e.event, "text", ""))
    # The transcript's clock stands still during a stall.
    return not act.moves or act.moves[-1] - act.heard - pulse.lost(act.heard, act.moves[-1]) < last - sent


async def play_all(rounds, folder, at_once):
    tally, room, starting, pulse = Tally(), anyio.Semaphore(at_once), anyio.Lock(), Pulse()
    for module in _LOADED_LATE:
        importlib.import_module(f"harness.{module}")

    async def one(round):
        async with room:
            await play(round, folder / str(round).replace(" ", "-"), tally, starting, pulse)

    with quickened():
        async with anyio.create_task_group() as beating:
            beating.start_soon(pulse.beat)
            async with anyio.create_task_group() as tasks:
                for round in rounds:
                    if not WEATHERS[round.weather].freezes:
                        tasks.start_soon(one, round)
            for round in rounds:
                if WEATHERS[round.weather].freezes:
                    await one(round)
            beating.cancel_scope.cancel()
    return tally
