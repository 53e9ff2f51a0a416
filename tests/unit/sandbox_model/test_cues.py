"""Which step a call is taken for, and which tool a script is given."""

import json

import aiohttp
import anyio
import pytest

from harness.core.model import Cue, ModelOptions, ScriptLine
from harness.core.values import Platform
from harness.errors import InputError
from harness.matrix.load import parse_matrix
from harness.sandbox.model.tools import NoSuchTool, tool_call

pytestmark = pytest.mark.anyio
A, B = "a1aaaaaaaa", "b2bbbbbbbb"
TOOLS = [{"type": "function", "function": {"name": "exec"}}]


async def cue(model, nonce, step, prompt, *says):
    await model.cue(Cue(Platform.DISCORD, nonce, step, prompt, tuple(map(ScriptLine, says))))


async def ask(model, *turns, system="Be kind.", tools=TOOLS):
    """The turns are the user's and the model's by turns, and end with the user's."""
    roles = ["user", "assistant"] * len(turns)
    messages = [{"role": role, "content": text} for role, text in zip(roles, turns, strict=False)]
    body = {"model": "any", "messages": [{"role": "system", "content": system}, *messages], "tools": tools}
    async with aiohttp.request("POST", f"{model.url}/v1/chat/completions", json=body) as response:
        return (await response.json())["choices"][0]["message"]["content"]


@pytest.mark.parametrize(
    "turn",
    [
        'Say "a < b"\nnow',
        '[Ada] Say "a < b"\nnow\n\n[Time: noon]',
        json.dumps({"text": 'Say "a < b"\nnow'}),
        "<message>Say &quot;a &lt; b&quot; now</message>",
        '[Replying to: Say hello] Say "a < b" now',
    ],
)
async def test_a_prompt_is_found_however_the_agent_wraps_it(model, turn):
    await cue(model, A, 0, "Say hello", "Hello.")
    assert await ask(model, "Say hello") == "Hello."
    await cue(model, A, 1, 'Say "a < b"\nnow', "Said.")
    await cue(model, B, 0, "Say", "Other.")
    assert await ask(model, "Say hello", "Hello.", turn) == "Said."


async def test_one_prompt_in_two_chats_is_told_apart_by_their_histories(model):
    for nonce in (A, B):
        await cue(model, nonce, 1, "Which code?", nonce)
    assert [await ask(model, f"Keep {nonce}", "Kept.", "Which code?") for nonce in (A, B)] == [A, B]


async def test_a_prompt_in_the_history_alone_uses_no_script(model):
    await cue(model, A, 0, "First", "Scripted.")
    assert await ask(model, "First", "Fine.", "Review the above.") == "Noted (1)."
    assert model.events[0].nonce == ""


@pytest.mark.parametrize("tools", [TOOLS, []])
async def test_a_call_for_a_title_uses_no_script_even_if_it_comes_first(model, tools):
    await cue(model, A, 0, "Hello there", "Scripted.")
    assert await ask(model, "Hello there", system="Write a short title.", tools=[]) == "Noted (1)."
    assert await ask(model, "Hello there", tools=tools) == "Scripted."


async def test_a_last_try_with_the_tools_taken_away_is_no_side_call(model):
    await cue(model, A, 0, "Hello there", "One.", "Two.")
    assert await ask(model, "Hello there") == "One."
    assert await ask(model, "Hello there", system="Sum this up.", tools=[]) == "Noted (2)."
    assert await ask(model, "Hello there", "", "You said nothing.", tools=[]) == "Two."


async def test_a_prompt_that_comes_twice_gets_the_same_answer_twice(model):
    await cue(model, A, 0, "Hello there", "Scripted.")
    assert [await ask(model, "Hello there") for _ in "12"] == ["Scripted."] * 2


async def test_a_burst_in_one_call_gets_all_its_answers(model):
    for step, word in enumerate(("one", "two", "three")):
        await cue(model, A, step, f"Say {word}", word.upper())
    assert await ask(model, "Say two\nSay three") == "TWO\n\nTHREE"


async def test_an_action_with_no_words_gets_the_call_that_no_prompt_claims(model):
    await cue(model, A, 0, "", "A red square.")
    await cue(model, B, 0, "/ask the time", "Noon.")
    assert [await ask(model, turn) for turn in ("the time", "[photo]")] == ["Noon.", "A red square."]


async def test_a_stand_in_answers_what_no_step_claims(model):
    async def manual_model(called):
        return ScriptLine(called.messages[-1].text.upper())

    model.manual_model = manual_model
    assert await ask(model, "hello") == "HELLO"
    assert await ask(model, "hello", system="Name this chat.", tools=[]) == "Noted (2)."


def takes(*required, **kinds):
    return {"properties": {name: {"type": kind} for name, kind in kinds.items()}, "required": required}


@pytest.mark.parametrize(
    ("name", "schema", "options", "arguments"),
    [
        ("terminal", takes(command="string", timeout="integer"), {}, {"command": "ls"}),
        ("bash", {}, {}, {"command": "ls"}),
        ("shell", takes(command="array"), {}, {"command": ["sh", "-c", "ls"]}),
        (
            "run_shell_command",
            takes("why", cmd="string", why="string"),
            {},
            {"cmd": "ls", "why": "As asked."},
        ),
        ("exec", takes(command="string", yieldMs="number"), {}, {"command": "ls", "yieldMs": 120_000}),
        ("exec", takes(cmd="string", yield_time_ms="number"), {}, {"cmd": "ls", "yield_time_ms": 120_000}),
        ("do", takes(a="string", b="string"), {"shell_tool": "do", "shell_argument": "b"}, {"b": "ls"}),
    ],
)
def test_the_shell_tool_is_found(name, schema, options, arguments):
    offered = {"execute_code": takes(code="string"), name: schema}
    tool, given = tool_call(ScriptLine(runs="ls"), offered, ModelOptions(**options))
    assert (tool, json.loads(given)) == (name, arguments)


@pytest.mark.parametrize(
    ("line", "offered", "message"),
    [
        (ScriptLine(runs="ls"), {"search": {}}, r"a shell tool.*search.*`shell_tool` under \[model\]"),
        (ScriptLine(runs="ls"), {"exec": takes(a="string", b="string")}, "a, b.*`shell_argument`"),
        (ScriptLine(calls="weather"), {}, "`weather`.*offers none"),
        (
            ScriptLine(calls="save", arguments='{"text": 1, "name": "a"}'),
            {"save": takes("path", path="string", text="string")},
            "`text`: 1 is not of type 'string'; 'path' is a required.*gives: text, name.*takes: path",
        ),
        (ScriptLine(calls="post", file="/a.txt"), {"post": takes(text="string")}, "how `post` takes a file"),
    ],
)
def test_a_missing_tool_is_named_with_the_setting_to_change(line, offered, message):
    with pytest.raises(NoSuchTool, match=message):
        tool_call(line, offered, ModelOptions())


ACTION = {"action": {"type": "string", "enum": ["react", "send"]}}


@pytest.mark.parametrize(
    ("schema", "arguments"),
    [
        (takes("content", content="string", media="array"), {"content": "Here.", "media": ["/a.txt"]}),
        (
            {
                "properties": takes(message="string", media="string")["properties"] | ACTION,
                "required": ["action"],
            },
            {"action": "send", "message": "Here.", "media": "/a.txt"},
        ),
    ],
)
def test_a_file_is_sent_with_the_arguments_that_the_tool_takes(schema, arguments):
    line = ScriptLine(calls="message", file="/a.txt", caption="Here.")
    assert json.loads(tool_call(line, {"message": schema}, ModelOptions())[1]) == arguments


async def test_a_schema_that_points_elsewhere_is_not_fetched_and_blocks_nothing():
    visits = []
    async with await anyio.create_tcp_listener(local_host="127.0.0.1") as listener:
        port = listener.extra(anyio.abc.SocketAttribute.local_port)
        offered = {"f": {"$ref": f"http://127.0.0.1:{port}/schema"}}
        called = await anyio.to_thread.run_sync(tool_call, ScriptLine(calls="f"), offered, ModelOptions())
        with anyio.move_on_after(0.05):
            visits.append(await listener.listeners[0].accept())
    assert (called, visits) == (("f", "{}"), [])


@pytest.mark.parametrize(
    ("turn", "runs"),
    [
        ("Read it [file: /srv/media/a-1.txt].", '{"command": "cat /srv/media/a-1.txt"}'),
        ("Read it: https://a.b/c/d.txt", ""),
    ],
)
async def test_a_line_that_opens_an_attachment_is_played_only_if_the_agent_gave_a_path(model, turn, runs):
    await model.cue(
        Cue(Platform.DISCORD, A, 0, "Read it", (ScriptLine(runs="cat {attachment}"), ScriptLine("Read.")))
    )
    assert await ask(model, turn) == (None if runs else "Read.")
    assert model.events[-1].arguments == runs


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ('{ runs = "a", parallel = [{ runs = "b" }] }', "put every `runs`"),
        ("{ parallel = [{}] }", "each entry of `parallel`"),
        ('{ parallel = [{ says = "a" }] }', "says"),
        ('{ fails = "length" }', "needs `says`"),
        ('{ fails = "context", times = 2 }', "takes no `times`"),
        ('{ says = "a", sends = { file = "b" } }', "`sends` goes with `calls`"),
    ],
)
def test_a_line_that_makes_no_sense_is_refused(line, message):
    with pytest.raises(InputError, match=message):
        parse_matrix(
            f'[[check]]\nname = "a"\nstep = [{{ send = "a", model = {line}, expect.reply = true }}]', "a.toml"
        )


async def test_a_cue_waits_until_its_lookalike_has_been_called_for(model):
    await cue(model, A, 0, "Hello", A)
    async with anyio.create_task_group() as tasks:
        tasks.start_soon(cue, model, B, 0, "Hello", B)
        assert await ask(model, "Hello") == A
    assert await ask(model, "Hello") == B


async def test_a_nudge_after_a_failure_fails_too(model):
    await model.cue(Cue(Platform.DISCORD, A, 0, "Hello", (ScriptLine(fails="empty"),)))
    await cue(model, B, 0, "")
    assert await ask(model, "Hello") == ""
    assert await ask(model, "Hello", "(empty)", "You said nothing. Go on.") == ""
