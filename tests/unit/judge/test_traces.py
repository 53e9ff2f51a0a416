"""Reading stack traces out of a bot's output. The samples have the shapes that each runtime prints."""

import io
import json
import traceback

import pytest
from rich.console import Console

from harness.core.sandbox_events import BotRaised
from harness.judge.errors import signature
from harness.sandbox.supervisor.traces import Traces

NODE = """failed: TypeError: Cannot read properties of null (reading 'x')
    at h (/app/a.js:1:35)
    at process.processTicksAndRejections (node:internal/process/task_queues:95:5)
"""
JAVA = """Exception in thread "main" java.lang.NullPointerException: Cannot invoke "String.length()"
\tat J.main(J.java:1)
\tat java.base/jdk.internal.reflect.NativeMethodAccessorImpl.invoke0(Native Method)
"""
GO = """2026/01/01 11:02:58 recovered: assignment to entry in nil map
goroutine 1 [running]:
runtime/debug.Stack()
\t/usr/lib/go/src/runtime/debug/stack.go:24 +0x65
main.h.func1()
\t/app/m.go:3 +0x34
panic({0x496100, 0x4c3b70})
\t/usr/lib/go/src/runtime/panic.go:884 +0x212
main.(*Bot).handle(0xc000010000)
\t/app/m.go:9 +0x50
"""
GO_PANIC = """panic: runtime error: invalid memory address or nil pointer dereference
[signal SIGSEGV: segmentation violation code=0x1 addr=0x0 pc=0x48b3bb]

goroutine 1 [running]:
main.main()
\t/app/m.go:4 +0x1b
"""


def found(output):
    traces = Traces()
    read = (traces.add(line) for line in output.encode().splitlines())
    return [b"\n".join(trace).decode() for trace in read if trace]


def printed(error, *, cause=None):
    try:
        raise error from cause
    except BaseException:
        return traceback.format_exc()


def caught(error):
    try:
        raise error
    except Exception as raised:
        return raised


def drawn_by_rich():
    console = Console(file=io.StringIO(), force_terminal=True, width=160)
    try:
        raise KeyError("city")
    except KeyError:
        console.print_exception()
    return console.file.getvalue()


PYTHON = printed(KeyError("city"))


@pytest.mark.parametrize(
    ("output", "error", "place"),
    [
        (PYTHON, "KeyError: 'city'", "test_traces.py"),
        ("".join(f"bot-1 | {line}\n" for line in PYTHON.splitlines()), "KeyError: 'city'", "test_traces.py"),
        ("".join(f"\x1b[31m{line}\x1b[0m\n" for line in PYTHON.splitlines()), "KeyError", "test_traces.py"),
        (printed(ExceptionGroup("two", [KeyError(1)])), "ExceptionGroup: two", "test_traces.py"),
        (drawn_by_rich(), "KeyError: 'city'", "in drawn_by_rich"),
        (json.dumps({"event": "failed", "exception": PYTHON}), "KeyError: 'city'", "test_traces.py"),
        (NODE, "TypeError: Cannot read", "a.js:1:35"),
        (json.dumps({"level": 50, "err": {"stack": NODE}}), "TypeError: Cannot read", "a.js:1:35"),
        (
            "SyntaxError: bad\n    at JSON.parse (<anonymous>)\n    at h (/a.js:2:3)",
            "SyntaxError",
            "a.js:2:3",
        ),
        ("Error: two\nlines\n    at h (/app/a.js:4:31) {", "Error: two\nlines", "a.js:4:31"),
        (JAVA, "NullPointerException", "J.java:1"),
        ("x.BotException: no\n\tat x.Bot.on(Bot.kt:7) ~[bot.jar:1.0]", "BotException", "Bot.kt:7"),
        (GO, "assignment to entry in nil map", "m.go:3"),
        (GO_PANIC, "panic: runtime error", "m.go:4"),
    ],
    ids=range(14),
)
def test_a_trace_is_read_once_with_its_error_and_its_place(output, error, place):
    (trace,) = found(f"INFO started\n{output}")
    assert error in trace and place in trace and "INFO" not in trace


@pytest.mark.parametrize(
    "output",
    [
        "ERROR could not reach the weather service, using the cache",
        "Traceback (most recent call last) is what Python prints\nINFO next",
        "bot.py:3: DeprecationWarning: old\n  old()",
        'Stack (most recent call last):\n  File "bot.py", line 3, in <module>\nINFO next',
        "(node:8091) DeprecationWarning: old\n    at Object.<anonymous> (/app/a.js:3:30)",
        "Trace: here\n    at Object.<anonymous> (/app/a.js:3:9)",
        "Reminder set\n    at 10:30",
        '"main" #1 prio=5\n   java.lang.Thread.State: RUNNABLE\n\tat J.main(J.java:1)',
        "2026/01/01 11:02:58 main.go:12: listening",
        json.dumps({"msg": "tool ran", "output": PYTHON}),
        f"DEBUG tool output: {PYTHON!r}\nINFO next",
    ],
    ids=range(11),
)
def test_other_output_is_no_trace(output):
    assert found(output) == []


@pytest.mark.parametrize(
    "output",
    [
        printed(KeyError(2), cause=caught(ValueError(1))),
        f"{JAVA}Caused by: java.lang.NumberFormatException: x\n\tat J.parse(J.java:9)\n\t... 8 more",
        f"{NODE}  [cause]: RangeError: r\n      at g (/app/a.js:4:61)",
    ],
    ids=["python", "jvm", "node"],
)
def test_the_errors_of_a_chain_say_that_they_belong_together(output):
    assert [BotRaised(trace).is_chained for trace in found(output + "\n" + PYTHON)] == [False, True, False]


def test_one_fault_has_one_signature_whatever_its_ids():
    first, again, other = (found(printed(error))[0] for error in (KeyError(1), KeyError(22), OSError(1)))
    assert signature(first) == signature(again) != signature(other)
