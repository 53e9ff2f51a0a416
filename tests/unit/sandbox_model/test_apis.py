"""The three APIs, plain and streamed, through the official SDKs with strict parsing."""

import json
from dataclasses import dataclass

import aiohttp
import anyio
import pytest

from harness.core.model import Cue, ModelAnswered, ModelOptions, ScriptLine, Told
from harness.core.values import Platform
from harness.errors import InputError
from harness.sandbox.model.server import serve

pytestmark = pytest.mark.anyio
SCHEMA = {"type": "object", "properties": {"command": {"type": "string"}}, "required": ["command"]}
PROMPT = "What is in the box? b1bbbbbbbb"


@dataclass
class Heard:
    says: str = ""
    thinks: str = ""
    calls: tuple = ()
    out_of_tokens: bool = False


def openai_client(model):
    import openai

    options = {"max_retries": 0, "_strict_response_validation": True}
    return openai.AsyncOpenAI(base_url=f"{model.url}/v1", api_key="none", **options)


def anthropic_client(model):
    import anthropic

    options = {"max_retries": 0, "_strict_response_validation": True}
    return anthropic.AsyncAnthropic(base_url=model.url, api_key="none", **options)


class Chat:
    def __init__(self, model, streamed):
        self.client, self.streamed = openai_client(model), streamed
        self.history = [{"role": "system", "content": "Be kind."}, {"role": "user", "content": PROMPT}]

    async def ask(self):
        tools = [{"type": "function", "function": {"name": "exec", "parameters": SCHEMA}}]
        call, api = {"model": "any", "messages": self.history, "tools": tools}, self.client.chat.completions
        if self.streamed:
            # The SDK's helper would raise for an answer that stops at the token limit.
            from openai.lib.streaming.chat import ChatCompletionStreamState

            state = ChatCompletionStreamState()
            async for chunk in await api.create(**call, stream=True, stream_options={"include_usage": True}):
                state.handle_chunk(chunk)
            whole = state.current_completion_snapshot
        else:
            whole = await api.create(**call)
        assert whole.usage.total_tokens > 0
        message = whole.choices[0].message
        self.history.append(message.model_dump(exclude_none=True))
        heard = Heard(message.content or "", getattr(message, "reasoning_content", ""))
        heard.out_of_tokens = whole.choices[0].finish_reason == "length"
        for each in message.tool_calls or ():
            heard.calls += ((each.function.name, json.loads(each.function.arguments)),)
            self.history.append({"role": "tool", "tool_call_id": each.id, "content": "a cat"})
        return heard


class Responses:
    def __init__(self, model, streamed):
        self.client, self.streamed, self.call = openai_client(model), streamed, {"input": PROMPT}

    async def ask(self):
        tools = [{"type": "function", "name": "exec", "parameters": SCHEMA, "strict": False}]
        call = {"model": "any", "instructions": "Be kind.", "tools": tools, **self.call}
        if self.streamed:
            async with self.client.responses.stream(**call) as stream:
                events = [event async for event in stream]
            whole = events[-1].response
            assert events[-1].type == f"response.{whole.status}"
            pieces = [event.delta for event in events if event.type == "response.output_text.delta"]
            assert "".join(pieces) == whole.output_text
        else:
            whole = await self.client.responses.create(**call)
        heard = Heard(whole.output_text, out_of_tokens=whole.status == "incomplete")
        self.call = {"previous_response_id": whole.id, "input": []}
        for item in whole.output:
            if item.type == "reasoning":
                heard.thinks = item.summary[0].text
            elif item.type == "function_call":
                heard.calls += ((item.name, json.loads(item.arguments)),)
                output = {"type": "function_call_output", "call_id": item.call_id, "output": "a cat"}
                self.call["input"].append(output)
        return heard


class Messages:
    def __init__(self, model, streamed):
        self.client, self.streamed = anthropic_client(model), streamed
        self.history = [{"role": "user", "content": PROMPT}]

    async def ask(self):
        tools = [{"name": "exec", "input_schema": SCHEMA}]
        call = {"model": "any", "max_tokens": 99, "system": "Be kind.", "messages": self.history}
        if self.streamed:
            async with self.client.messages.stream(**call, tools=tools) as stream:
                whole = await stream.get_final_message()
        else:
            whole = await self.client.messages.create(**call, tools=tools)
        self.history.append({"role": "assistant", "content": whole.content})
        heard = Heard(out_of_tokens=whole.stop_reason == "max_tokens")
        for block in whole.content:
            heard.says += getattr(block, "text", "")
            heard.thinks += getattr(block, "thinking", "")
            if block.type == "tool_use":
                heard.calls += ((block.name, block.input),)
                result = {"type": "tool_result", "tool_use_id": block.id, "content": "a cat"}
                self.history.append({"role": "user", "content": [result]})
        return heard


@pytest.fixture(params=[(api, on) for api in (Chat, Responses, Messages) for on in (False, True)], ids=str)
async def agent(request, model):
    agent = request.param[0](model, request.param[1])
    async with agent.client:
        yield agent


async def cue(model, *script):
    await model.cue(Cue(Platform.TELEGRAM, "b1bbbbbbbb", 0, PROMPT, script))


async def test_a_script_of_words_tools_and_reasoning_is_played_in_order(model, agent):
    long = "It holds **{result}** 🦊, " + "and more besides, " * 9
    await cue(model, ScriptLine("Let me look.", runs="cat 'the box'"), ScriptLine(long, "In private, " * 4))
    assert await agent.ask() == Heard("Let me look.", calls=(("exec", {"command": "cat 'the box'"}),))
    assert await agent.ask() == Heard(long.replace("{result}", "a cat"), "In private, " * 4)
    called, answered = model.events[-2:]
    assert (called.nonce, called.tools, answered.script_used) == ("b1bbbbbbbb", ("exec",), True)
    turns = [("system", "Be kind."), ("user", PROMPT), ("assistant", "Let me look."), ("tool", "a cat")]
    assert called.messages == tuple(Told(*turn) for turn in turns)


@pytest.mark.parametrize(("status", "name"), [(500, "InternalServerError"), (429, "RateLimitError")])
async def test_a_status_fails_as_often_as_asked(model, agent, status, name):
    await cue(model, ScriptLine(fails=str(status), times=2), ScriptLine("At last."))
    for _ in range(2):
        with pytest.raises(Exception, match="as scripted") as raised:
            await agent.ask()
        assert type(raised.value).__name__ == name
    assert await agent.ask() == Heard("At last.")
    assert [event.script_used for event in model.events[1::2]] == [False, False, True]


async def test_several_tools_are_called_in_one_answer_and_the_result_is_all_their_outputs(model, agent):
    both = (ScriptLine(runs="cat a"), ScriptLine(calls="exec", arguments='{"command": "cat b"}'))
    await cue(model, ScriptLine(parallel=both), ScriptLine("{result}"))
    assert (await agent.ask()).calls == (("exec", {"command": "cat a"}), ("exec", {"command": "cat b"}))
    assert len(model.events[-1].tool_calls) == 2
    assert await agent.ask() == Heard("a cat\na cat")


async def test_an_answer_stops_at_the_token_limit_and_goes_on_when_it_is_sent_back(model, agent):
    await cue(model, ScriptLine("One two three four.", fails="length"))
    assert await agent.ask() == Heard("One two", out_of_tokens=True)
    assert await agent.ask() == Heard(" three four.")


async def test_a_full_context_is_a_bad_request(model, agent):
    await cue(model, ScriptLine(fails="context"))
    with pytest.raises(Exception, match=r"context (length|window)|prompt is too long") as raised:
        await agent.ask()
    assert type(raised.value).__name__ == "BadRequestError"


async def test_an_empty_answer_is_well_formed(model, agent):
    await cue(model, ScriptLine(fails="empty"))
    assert await agent.ask() == Heard()


async def test_a_cut_answer_breaks_the_connection(model, agent):
    await cue(model, ScriptLine("One two three four.", fails="cut"))
    with pytest.raises(Exception, match=r"Connection error|peer closed"):
        await agent.ask()
    assert model.events[-1] == ModelAnswered(1, "One two", fails="cut", script_used=True)


async def test_a_hang_is_told_of_once_and_a_call_that_is_given_up_ends(model):
    async with (agent := Chat(model, streamed=True)).client:
        for line, last in ((ScriptLine(fails="hang"), "hang"), (ScriptLine("Late.", after=60), "")):
            await cue(model, line)
            known = len(model.events)
            async with anyio.create_task_group() as tasks:
                tasks.start_soon(agent.ask)
                while len(model.events) == known:
                    await anyio.sleep(0.01)
                await anyio.sleep(0.05)
                tasks.cancel_scope.cancel()
            await anyio.sleep(0.1)
            assert [(event.fails, event.says) for event in model.events[known + 1 :]] == [(last, "")]


async def test_the_pieces_of_a_list_are_the_deltas(model):
    await cue(model, ScriptLine("**bold**", after=0.01, pieces=("*", "*bo", "ld**")))
    async with openai_client(model) as client:
        asked = [{"role": "user", "content": PROMPT}]
        stream = await client.chat.completions.create(model="any", messages=asked, stream=True)
        assert [chunk.choices[0].delta.content async for chunk in stream] == ["", "*", "*bo", "ld**", None]


async def test_both_sdks_list_the_model(model):
    for client in (openai_client(model), anthropic_client(model)):
        async with client:
            assert [each.id async for each in client.models.list()] == ["scripted"]
            assert (await client.models.retrieve("gpt-x")).id == "gpt-x"


@pytest.mark.parametrize(
    ("path", "part", "kind"),
    [
        (
            "chat/completions",
            {"type": "image_url", "image_url": {"url": "data:image/png;base64,"}},
            "image/png",
        ),
        ("chat/completions", {"type": "image_url", "image_url": {"url": "http://a/b.jpg?c"}}, "image/jpeg"),
        ("chat/completions", {"type": "input_audio", "input_audio": {"format": "wav"}}, "audio/wav"),
        ("chat/completions", {"type": "file", "file": {"filename": "a.pdf"}}, "application/pdf"),
        ("responses", {"type": "input_image", "image_url": "data:image/webp;base64,"}, "image/webp"),
        ("responses", {"type": "input_image", "file_id": "f"}, "image/*"),
        ("messages", {"type": "image", "source": {"type": "base64", "media_type": "image/gif"}}, "image/gif"),
    ],
)
async def test_a_file_is_known_by_its_type(model, path, part, kind):
    turn = [{"role": "user", "content": [{"type": "text", "text": "See."}, part]}]
    async with aiohttp.request("POST", f"{model.url}/v1/{path}", json={"messages": turn, "input": turn}):
        assert model.events[0].messages == (Told("user", "See.", (kind,)),)


@pytest.mark.parametrize("path", ["chat/completions", "responses", "messages"])
@pytest.mark.parametrize(
    "body", [b"", b"[]", b"\xff", b'{"messages": [], "input": []}', b'{"messages": [1], "input": [1]}']
)
async def test_a_malformed_call_is_refused(model, path, body):
    async with aiohttp.request("POST", f"{model.url}/v1/{path}", data=body) as response:
        assert response.status == 400
        assert (await response.json())["error"]["message"] == model.events[-1].invalid


async def test_what_is_not_served_is_named(model):
    async with aiohttp.request("POST", f"{model.url}/v1/embeddings", json={}) as response:
        assert response.status == 404
        assert "/v1/chat/completions" in await response.text()


async def test_a_port_in_use_is_named(model):
    port = int(model.url.rpartition(":")[2])
    with pytest.raises(InputError, match=f"port {port}"):
        async with serve(ModelOptions(port)):
            pass
