"""What a run costs beyond the bot's own time. `python -m tests.bench.runs [MEASURE...]`"""

import asyncio.selector_events
import itertools
import os
import re
import shlex
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import anyio

from harness.config.project import load_project
from harness.core.chat_events import Seen
from harness.core.run_events import Acted
from harness.core.values import Platform, Role
from harness.matrix.load import parse_matrix
from harness.run.execute import execute
from harness.run.request import Listener, RunRequest
from harness.sandbox.supervisor.command import BotCommand

HARNESS = [str(Path(sys.executable).with_name("harness"))]


def bot(delay):
    return shlex.join([sys.executable, str(Path(__file__).with_name("bot.py")), str(delay)])


def matrix(count, prompt="ping", place="thread"):
    check = '[[check]]\nname = "c%d"\nwhere = "%s"\n[[check.step]]\nsend = "%s {nonce}"\n'
    return "".join(check % (n, place, prompt) + 'expect.contains = "pong {nonce}"\n' for n in range(count))


class Stopwatch(Listener):
    first = None

    def began(self, cell):
        self.first = self.first or time.perf_counter()


def run(platform, text, delay=None, **options):
    """In this process. Returns the outcome, and the seconds from the first cell to the written proof."""
    matrices, watch = (parse_matrix(text, "bench.toml"),), Stopwatch()
    command = None if delay is None else BotCommand.parse(bot(delay))
    request = RunRequest(load_project(), (platform,), matrices, sandbox=True, bot=command, **options)
    outcome = anyio.run(execute, request, watch)
    assert outcome.status == "passed", outcome.results[0].cells[0]
    return outcome, time.perf_counter() - watch.first


def process(*args):
    """The whole command: its seconds and its peak megabytes."""
    began = time.perf_counter()
    child = subprocess.Popen([*HARNESS, *args], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(child.pid, 0)
    # The doctor exits 1 for a project that is not ready, and has done all its work by then.
    assert status == 0 or (args[0] == "doctor" and os.WEXITSTATUS(status) == 1), args
    return time.perf_counter() - began, usage.ru_maxrss / 1024


@contextmanager
def serving(delay):
    command = [*HARNESS, "sandbox", "--json", "--bot-cmd", bot(delay)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as sandbox:
        try:
            sandbox.stdout.readline()
            yield
        finally:
            sandbox.terminate()


def push(platform):
    from harness.run.recording import Recording

    delays, add = [], Recording.add

    def timed(recording, event):
        add(recording, event)
        if (
            isinstance(event, Seen)
            and not event.from_history
            and (sent := re.search(r"sent=(\S+)", event.message.text))
        ):
            delays.append(time.time() - float(sent[1]))

    Recording.add = timed
    run(platform, matrix(200), 0.02, settle=0.01, jobs=1)
    Recording.add = add
    return f"p95 {statistics.quantiles(delays, n=20)[-1] * 1000:.1f} ms over {len(delays)} messages"


def waves(platform):
    seconds = run(platform, matrix(40), 0.3, settle=1.0)[1]
    return f"{seconds:.2f} s, {seconds / 6.5:.2f} × the floor of 6.5 s"


def five(platform):
    Path("five.toml").write_text(matrix(5))
    with serving(0.3):
        times = [process(platform, "--sandbox", "--matrix", "five.toml")[0] for _ in range(6)][1:]
    return f"median {statistics.median(times):.2f} s"


def idle(platform):
    transport, writes = asyncio.selector_events._SelectorSocketTransport, []
    write = transport.write
    transport.write = lambda self, data: (writes.append(time.perf_counter()), write(self, data))[1]
    with serving(0):
        outcome, seconds = run(platform, matrix(1, "slow"), settle=0.5)
        began = time.perf_counter() - seconds
    transport.write = write
    entries = outcome.transcripts[platform].entries
    sent = next(entry.at for entry in entries if isinstance(entry.event, Acted))
    came = next(
        e.at for e in entries if isinstance(e.event, Seen) and e.event.message.author.role is Role.BOT
    )
    # The first 0.1 s holds the send itself and its acknowledgement.
    during = sum(began + 0.1 < at < began + came - sent for at in writes)
    return f"{during} socket writes in a wait of {came - sent:.1f} s"


def scale(platform):
    Path("many.toml").write_text(matrix(2000))
    peak = process(platform, "--sandbox", "--bot-cmd", bot(0), "--matrix", "many.toml", "--settle", "50ms")[1]
    cells = [run(platform, matrix(count), 0, settle=0.05)[1] / count * 1000 for count in (200, 2000)]
    return f"{cells[0]:.1f} and {cells[1]:.1f} ms a cell ({cells[1] / cells[0]:.2f} ×); peak {peak:.0f} MB"


def edits(platform):
    times = [
        run(platform, matrix(1, f"edit {count}") + 'expect.never = "oops"', 0, settle=0.1)[1]
        for count in (1000, 5000)
    ]
    return f"1,000 in {times[0]:.1f} s, 5,000 in {times[1]:.1f} s"


def crowd(platform):
    def filled(count):
        async def chatter(call):
            for _ in range(count // (3 if platform is Platform.DISCORD else 2)):
                await call.context.sandbox.bystanders_say(platform, call.lane, "chatter")
                await anyio.lowlevel.checkpoint()

        return run(platform, matrix(1), 0, settle=0.1, after_prompt=chatter)[1]

    return f"2,000 in {filled(2000):.1f} s, 10,000 in {filled(10_000):.1f} s"


def spread(platform):
    def ratio(place):
        one, forty = (run(platform, matrix(n, place=place), 0.3, spread=True)[1] for n in (1, 40))
        return f"{place} {forty:.2f} s, {forty / one:.2f} ×"

    return "; ".join(map(ratio, ("dm", "group", "thread")))


def wide(platform):
    def whole(place):
        Path("wide.toml").write_text(matrix(500, place=place))
        options = ("--sandbox", "--spread", "--bot-cmd", bot(0.3), "--matrix", "wide.toml")
        return "{} {:.1f} s, {:.0f} MB".format(place, *process(platform, *options))

    return "; ".join(map(whole, ("dm", "group", "thread")))


def steps(platform):
    def seconds(count, delay):
        step = '[[check.step]]\nsend = "ping s%dx{nonce}"\nexpect.contains = "pong s%dx{nonce}"\n'
        text = '[[check]]\nname = "c"\nwhere = "group"\n' + "".join(step % (n, n) for n in range(count))
        return run(platform, text, delay, settle=0.05)[1]

    slow, short, long = seconds(50, 0.3), seconds(50, 0), seconds(500, 0)
    return f"50: {slow / 17.5:.2f} × the floor; an instant bot, 50 in {short:.1f} s, 500 in {long:.1f} s"


def watch(platform):
    Path("one.toml").write_text(matrix(1))
    command = [*HARNESS, platform, "--sandbox", "--watch", "--bot-cmd", bot(0.3), "--matrix", "one.toml"]
    times = []
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as child:
        for _ in range(8):
            next(line for line in child.stdout if line.startswith("PASSED"))
            times.append(time.perf_counter())
            time.sleep(1)
            Path("bot.py").write_text(f"saved = {time.time()}")
        child.terminate()
    took = statistics.median(b - a - 1 for a, b in itertools.pairwise(times))
    began = time.perf_counter()
    subprocess.run([sys.executable, "-c", "import asyncio, aiohttp"], check=True)
    return f"median {took:.2f} s: the check's 1.3 s, the bot's imports {time.perf_counter() - began:.2f} s"


def start():
    Path("five.toml").write_text(matrix(5))
    commands = (["--help"], ["lint", "five.toml"], ["doctor", "--env", "sandbox"])
    process("run", "--sandbox", "--settle", "100ms")
    return ", ".join(
        f"{args[0]} {statistics.median(process(*args)[0] for _ in range(9)):.2f} s" for args in commands
    )


if __name__ == "__main__":
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    # A child's peak memory starts at this process's, so `scale` goes before this one has grown.
    for measure in (start, scale, wide, push, waves, spread, steps, watch, five, idle, edits, crowd):
        for arguments in [()] if measure is start else [(platform,) for platform in Platform]:
            if measure.__name__ in (sys.argv[1:] or [measure.__name__]):
                with tempfile.TemporaryDirectory() as folder:
                    os.chdir(folder)
                    print(f"{measure.__name__:6} {''.join(arguments):9} {measure(*arguments)}", flush=True)
