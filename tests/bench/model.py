"""Speed of the scripted model and of `harness fuzz`. Run with `scripts/bench model`."""

import statistics
import tempfile
import time
import timeit
from functools import partial
from pathlib import Path

import aiohttp
import anyio

from harness.core.model import Cue, ModelOptions, ScriptLine
from harness.core.values import Platform
from harness.sandbox.model import chat_completions, messages
from harness.sandbox.model.responses import Responses
from harness.sandbox.model.server import serve
from tests.support import harness

SYSTEM = "You are a helpful assistant. " * 700
ANSWER = "All is well. " * 80
ONE_CHECK = '[[check]]\nname = "c"\nstep = [{ send = "Hi", model.says = "Hello", expect.contains = "%s" }]'
STREAMS = 200
REQUIRED = {"model": "any", "max_tokens": 1000}


async def main():
    connector = aiohttp.TCPConnector(limit=0)
    async with serve(ModelOptions()) as model, aiohttp.ClientSession(connector=connector) as session:

        async def call(nonce, line, path="chat/completions", stream=True):
            await model.cue(Cue(Platform.TELEGRAM, nonce, 0, f"Hello {nonce}", (line,)))
            turns = [{"role": "system", "content": SYSTEM}, {"role": "user", "content": f"Hello {nonce}"}]
            body = {"input" if path == "responses" else "messages": turns, "stream": stream, **REQUIRED}
            began = time.perf_counter()
            async with session.post(f"{model.url}/v1/{path}", json=body) as response:
                assert b"well" in await response.read()
            return time.perf_counter() - began

        for path in ("chat/completions", "responses", "messages"):
            for stream in (False, True):
                took = [
                    await call(f"{path[0]}{stream}{n}", ScriptLine(ANSWER), path, stream) for n in range(500)
                ]
                p95 = statistics.quantiles(took, n=20)[-1] * 1000
                print(f"{path}, {'streamed' if stream else 'plain'}: p95 {p95:.1f} ms")

        slow, began = ScriptLine("well" * 10, after=0.2, pieces=("well",) * 10), time.perf_counter()
        async with anyio.create_task_group() as tasks:
            for n in range(STREAMS):
                tasks.start_soon(call, f"s{n}", slow)
        print(f"{STREAMS} streams of 2 s at once: {time.perf_counter() - began:.2f} s")


def validation():
    """The time that the providers' rules add to a call with 40 tools and 100 tool calls in its history."""
    chat, responses, blocks = [], [], []
    for id in (f"call_{n}" for n in range(100)):
        prompt, function = {"role": "user", "content": ANSWER}, {"name": "f", "arguments": "{}"}
        chat += [prompt, {"role": "assistant", "tool_calls": [{"id": id, "function": function}]}]
        chat.append({"role": "tool", "tool_call_id": id, "content": ANSWER})
        responses += [prompt, {"type": "function_call", "call_id": id, **function}]
        responses.append({"type": "function_call_output", "call_id": id, "output": ANSWER})
        blocks += [prompt, {"role": "assistant", "content": [{"type": "tool_use", "id": id, "input": {}}]}]
        blocks.append({"role": "user", "content": [{"type": "tool_result", "tool_use_id": id}]})
    tool = {"name": "f", "input_schema": {}}
    for name, api, body in (
        (
            "chat/completions",
            chat_completions,
            {"messages": chat, "tools": [{"type": "function", "function": tool}] * 40},
        ),
        ("responses", Responses(), {"input": responses, "tools": [{"type": "function", **tool}] * 40}),
        ("messages", messages, {"messages": blocks, "tools": [tool] * 40}),
    ):
        took = timeit.repeat(partial(api.check, body | REQUIRED, ""), number=1, repeat=500)
        print(f"{name}, validating 300 turns: p95 {statistics.quantiles(took, n=20)[-1] * 1000:.2f} ms")


def command(line, code=0):
    with tempfile.TemporaryDirectory() as folder:
        for name, expected in (("right", "Hello"), ("wrong", "Goodbye")):
            Path(folder, f"{name}.toml").write_text(ONE_CHECK % expected)
        began = time.perf_counter()
        done = harness(*line.split(), cwd=folder, timeout=200)
    assert done.code == code, done.text
    print(f"{line}: {time.perf_counter() - began:.1f} s")


if __name__ == "__main__":
    anyio.run(main)
    validation()
    command("fuzz --sandbox --cases 200 --seed 1")
    scripted = "run --sandbox --model scripted --matrix"
    command(f"{scripted} right.toml")
    command(f"{scripted} wrong.toml", code=1)
    command(f"{scripted} agent --spread")
    command(f"{scripted} agent --spread --var quiet=1s --var work_seconds=4 --settle 1s")
