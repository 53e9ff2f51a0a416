"""The requests that each provider refuses, beside those that look like them and pass."""

import aiohttp
import pytest

from harness.core.model import Cue, ModelOptions, ScriptLine
from harness.core.values import Platform
from harness.sandbox.model.server import serve

pytestmark = pytest.mark.anyio
CHAT, RESPONSES, MESSAGES = "chat/completions", "responses", "messages"
NONCE = "a1aaaaaaaa"
SCHEMA = {"type": "object"}


def user(content=f"Hello {NONCE}"):
    return {"role": "user", "content": content}


def assistant(content, **more):
    return {"role": "assistant", "content": content, **more}


def calls(*ids, arguments="{}"):
    function = {"name": "f", "arguments": arguments}
    return assistant(None, tool_calls=[{"id": id, "type": "function", "function": function} for id in ids])


def result(id, content="ok"):
    return {"role": "tool", "tool_call_id": id, "content": content}


def picture(url):
    return user([{"type": "image_url", "image_url": {"url": url}}])


def chat_tool(name, **more):
    return {"type": "function", "function": {"name": name, **more}}


def function_call(id, arguments="{}"):
    return {"type": "function_call", "call_id": id, "name": "f", "arguments": arguments}


def output(id):
    return {"type": "function_call_output", "call_id": id, "output": "ok"}


def use(id, input=None):
    return {"type": "tool_use", "id": id, "name": "f", "input": input or {}}


def used(id):
    return {"type": "tool_result", "tool_use_id": id, "content": "ok"}


def text(words):
    return {"type": "text", "text": words}


def image(kind):
    return {"type": "image", "source": {"type": "base64", "media_type": kind, "data": ""}}


def thinking(budget):
    return {"thinking": {"type": "enabled", "budget_tokens": budget}}


async def post(model, path, turns, /, headers=None, **fields):
    body = {"model": "any", "max_tokens": 2000, "input" if path == RESPONSES else "messages": turns, **fields}
    async with aiohttp.request("POST", f"{model.url}/v1/{path}", json=body, headers=headers) as response:
        return response.status, await response.json()


REFUSED = [
    (CHAT, [user(), result("a")], {}, "must be a response to a preceeding message"),
    (CHAT, [user(), calls("a"), user()], {}, "did not have response messages: a"),
    (CHAT, [user(), calls("a", "b"), result("a")], {}, "did not have response messages: b"),
    (CHAT, [user(), calls("a", "b"), result("a"), user(), result("b")], {}, "response messages: b"),
    (CHAT, [user(), calls("a"), result("a"), result("b")], {}, "'tool_call_id' of 'b' not found"),
    (CHAT, [user(), calls("a"), result(None)], {}, "'messages[2].tool_call_id'"),
    (CHAT, [user(), calls("a"), result("a", None)], {}, "expected a string, got null"),
    (CHAT, [user(), assistant(None), user()], {}, "expected a string, got null"),
    (CHAT, [user(), assistant("Hi", tool_calls=[]), user()], {}, "empty array"),
    (CHAT, [user(), calls("a", arguments={}), result("a")], {}, "expected a string, but got an object"),
    (CHAT, [user(), {"role": "bot", "content": "Hi"}], {}, "Invalid value: 'bot'"),
    (CHAT, [user(), picture("data:image/bmp;base64,Qk0=")], {}, "unsupported image"),
    (CHAT, [user()], {"model": None}, "model parameter"),
    (CHAT, [user()], {"stream_options": {"include_usage": True}}, "only allowed when 'stream'"),
    (CHAT, [user()], {"tools": [chat_tool("files.read")]}, "'tools[0].function.name'"),
    (CHAT, [user()], {"tools": [{"type": "function", "name": "f"}]}, "'tools[0].function'"),
    (RESPONSES, [user(), output("a")], {}, "No tool call found"),
    (RESPONSES, [user(), function_call("a"), user()], {}, "No tool output found for function call a"),
    (RESPONSES, [user(), function_call("a", {}), output("a")], {}, "'input[1].arguments'"),
    (RESPONSES, [user(), result("a")], {}, "Invalid value: 'tool'"),
    (RESPONSES, [user(), assistant(None)], {}, "'input[1].content'"),
    (RESPONSES, [user(), assistant([{"type": "input_text", "text": "Hi"}])], {}, "'output_text'"),
    (
        RESPONSES,
        [user(), user([{"type": "input_image", "image_url": "data:a/b,c"}])],
        {},
        "unsupported image",
    ),
    (RESPONSES, [user()], {"model": None}, "model parameter"),
    (RESPONSES, [user()], {"previous_response_id": "resp_1"}, "'resp_1' not found"),
    (RESPONSES, [user()], {"tools": [chat_tool("f")]}, "'tools[0].name'"),
    (RESPONSES, [user()], {"tools": [{"type": "function", "name": "a b"}]}, "does not match pattern"),
    (MESSAGES, [user(), user([used("a")])], {}, "unexpected `tool_use_id`"),
    (MESSAGES, [user(), assistant([use("a")]), user()], {}, "without `tool_result` blocks"),
    (MESSAGES, [user(), assistant([use("a")]), user([text("Hi"), used("a")])], {}, "without `tool_result`"),
    (MESSAGES, [user(), assistant([use("a")]), user([used("a"), used("a")])], {}, "a single result"),
    (MESSAGES, [user(), *[assistant([use("a")]), user([used("a")])] * 2], {}, "must be unique"),
    (MESSAGES, [user(), assistant([use("a", "{}")]), user([used("a")])], {}, "valid dictionary"),
    (MESSAGES, [user(), result("a")], {}, 'Unexpected role "tool"'),
    (MESSAGES, [user(), assistant([]), user()], {}, "non-empty content"),
    (MESSAGES, [user(), assistant([text("")]), user()], {}, "text content blocks must be non-empty"),
    (MESSAGES, [user(), assistant([{"type": "thinking", "thinking": "Hm"}]), user()], {}, "signature"),
    (MESSAGES, [user(), user([image("image/jpg")])], {}, "media_type"),
    (MESSAGES, [user()], {"model": None}, "model: Field required"),
    (MESSAGES, [user()], {"max_tokens": None}, "max_tokens: Field required"),
    (MESSAGES, [user()], thinking(2000), "must be greater than `thinking.budget_tokens`"),
    (MESSAGES, [user()], thinking(100), "greater than or equal to 1024"),
    (MESSAGES, [user()], {"tools": [{"name": "f"}]}, "input_schema: Field required"),
    (MESSAGES, [user()], {"tools": [{"name": "a.b", "input_schema": SCHEMA}]}, "should match pattern"),
]
ACCEPTED = [
    (CHAT, [user(), calls("a", "b"), result("b"), result("a", ""), user()], {}),
    (CHAT, [user(), *[calls("a"), result("a")] * 2], {}),
    (CHAT, [assistant("", tool_calls=None), user(), user(), {"role": "developer", "content": "Go"}], {}),
    (CHAT, [user(), calls("a", arguments='{"cut'), result("a")], {}),
    (CHAT, [picture("data:image/jpg;base64,/9j/4AAQ"), picture("https://example.com/a.bmp")], {}),
    (CHAT, [user()], {"tools": [chat_tool("no-schema_1")], "stream_options": None, "top_k": 3}),
    (RESPONSES, [user(), function_call("a"), assistant("Wait."), output("a")], {}),
    (RESPONSES, [user(), {"type": "item_reference", "id": "fc_a"}, output("a")], {}),
    (RESPONSES, [user(), output("a")], {"conversation": "conv_1"}),
    (RESPONSES, [{"type": "reasoning", "summary": []}, user()], {"tools": [{"type": "web_search"}]}),
    (
        MESSAGES,
        [user(), assistant([use("a"), use("b")]), user([used("a")]), user([used("b"), text("Go")])],
        {},
    ),
    (MESSAGES, [user(), assistant([use("a")]), user([{"type": "tool_result", "tool_use_id": "a"}])], {}),
    (MESSAGES, [assistant("Hi"), user(), user([image("image/webp")]), assistant("")], thinking(1024)),
    (MESSAGES, [user()], {"tools": [{"type": "bash_20250124", "name": "bash"}]}),
    (
        MESSAGES,
        [user()],
        {**thinking(9000), "headers": {"anthropic-beta": "interleaved-thinking-2025-05-14"}},
    ),
]


@pytest.mark.parametrize(("path", "turns", "fields", "words"), REFUSED)
async def test_what_a_provider_refuses_is_refused_and_laid_to_its_step(model, path, turns, fields, words):
    await model.cue(Cue(Platform.DISCORD, NONCE, 3, f"Hello {NONCE}", (ScriptLine("Scripted."),)))
    status, body = await post(model, path, turns, **fields)
    assert (status, body["error"]["type"]) == (400, "invalid_request_error")
    assert words in body["error"]["message"]
    called, answered = model.events
    assert (called.nonce, called.step, answered.invalid) == (NONCE, 3, body["error"]["message"])
    await post(model, path, [user()])
    assert model.events[-1].says == "Scripted."


@pytest.mark.parametrize(("path", "turns", "fields"), ACCEPTED)
async def test_what_a_provider_accepts_is_answered(model, path, turns, fields):
    status, body = await post(model, path, turns, **fields)
    assert status == 200, body


async def test_a_lenient_model_answers_them_all():
    async with serve(ModelOptions(strict=False)) as model:
        statuses = [(await post(model, path, turns, **fields))[0] for path, turns, fields, _ in REFUSED]
    assert set(statuses) == {200}


async def test_the_turn_at_fault_is_shown_between_its_neighbours(model):
    await post(model, CHAT, [user("One"), assistant("Two " * 900), result("a"), user("Four"), user("Five")])
    before, faulty, after = model.events[-1].invalid_turns.splitlines()
    assert before.startswith('  [1] {"role": "assistant", "content": "Two Two')
    assert len(before) < 200
    assert faulty == '> [2] {"role": "tool", "tool_call_id": "a", "content": "ok"}'
    assert after == '  [3] {"role": "user", "content": "Four"}'


async def test_no_part_of_a_long_word_is_shown_since_half_a_secret_cannot_be_masked(model):
    await post(model, CHAT, [result("a", "word " * 22 + "sk-" + "s3cret" * 9)])
    assert "sk-" not in model.events[-1].invalid_turns


async def test_a_refused_side_call_is_laid_to_the_chat_that_it_is_about(model):
    for nonce in (NONCE, "b2bbbbbbbb"):
        await model.cue(Cue(Platform.DISCORD, nonce, 0, f"Hello {nonce}"))
    await post(model, CHAT, [result("a", NONCE), assistant("Done."), user("Sum that up.")])
    assert model.events[0].nonce == NONCE


async def test_a_response_that_called_a_tool_must_be_followed_by_its_output(model):
    await model.cue(Cue(Platform.DISCORD, NONCE, 0, f"Hello {NONCE}", (ScriptLine(calls="f"),)))
    _, first = await post(model, RESPONSES, [user()], tools=[{"type": "function", "name": "f"}])
    follows, call_id = {"previous_response_id": first["id"]}, first["output"][0]["call_id"]
    assert (await post(model, RESPONSES, [user("Never mind.")], **follows))[0] == 400
    assert (await post(model, RESPONSES, [output(call_id)], **follows))[0] == 200


@pytest.mark.parametrize(
    ("path", "words"),
    [(CHAT, "maximum context length is 200000"), (RESPONSES, "context window"), (MESSAGES, "too long")],
)
async def test_a_request_that_outgrows_the_context_gets_the_providers_error(model, path, words):
    status, body = await post(model, path, [user("word " * 200_000)])
    assert (status, words in body["error"]["message"]) == (400, True)
    assert (model.events[-1].fails, model.events[-1].invalid) == ("context", "")


async def test_a_scripted_full_context_lasts_into_later_steps_until_the_request_is_smaller(model):
    earlier = [user("Long ago " * 9), assistant("Yes.")]
    await model.cue(Cue(Platform.DISCORD, NONCE, 0, f"Hello {NONCE}", (ScriptLine(fails="context"),)))
    assert [(await post(model, CHAT, [*earlier, user()]))[0] for _ in "12"] == [400, 400]
    await model.cue(Cue(Platform.DISCORD, NONCE, 1, f"Once more {NONCE}", (ScriptLine("Here."),)))
    again = user(f"Once more {NONCE}")
    assert (await post(model, CHAT, [*earlier, again]))[0] == 400
    assert (await post(model, CHAT, [*earlier, user("Another chat, and a longer prompt")]))[0] == 200
    await post(model, CHAT, [earlier[1], again])
    assert model.events[-1].says == "Here."
    assert (await post(model, CHAT, [*earlier, *earlier, again]))[0] == 200


async def test_an_agent_with_no_history_has_room_for_its_next_prompt(model):
    await model.cue(Cue(Platform.DISCORD, NONCE, 0, f"Hello {NONCE}", (ScriptLine(fails="context"),)))
    assert [(await post(model, CHAT, [user()]))[0] for _ in "12"] == [400, 400]
    await model.cue(Cue(Platform.DISCORD, NONCE, 1, f"A longer prompt {NONCE}"))
    assert (await post(model, CHAT, [user(f"A longer prompt {NONCE}")]))[0] == 200
