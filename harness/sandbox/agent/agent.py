"""The agent's loop: tell the model what was sent, run its tools, and show what it says."""

import base64
import json
import logging
import re
from collections import defaultdict
from collections.abc import Hashable, Sequence
from pathlib import PurePosixPath

import anyio

from harness.files.media import sniff
from harness.sandbox.agent.client import Client, ContextFull, Json, ModelFailed
from harness.sandbox.agent.layout import LAYOUTS, lay_out
from harness.sandbox.demo.bot import Bot, DemoAnswer, Plugin, Turn
from harness.sandbox.demo.conversation import File, Post, Prompt

log = logging.getLogger(__name__)

SYSTEM = {"role": "system", "content": "You are a helpful assistant in a chat. Answer in Markdown."}
SORRY = "Sorry, I could not get an answer from the model. Please try again."
_REASONING = re.compile(r"<(think|thinking)>.*?</\1>", re.DOTALL)
_TURNS_KEPT, _MOST_CALLS = 5, 20
_LONGEST_OUTPUT = 30_000


def _tool(name: str, description: str, **arguments: Json) -> Json:
    parameters = {"type": "object", "properties": arguments, "required": [*arguments]}
    return {
        "type": "function",
        "function": {"name": name, "description": description, "parameters": parameters},
    }


_TEXT = {"type": "string"}
TOOLS = (
    _tool("shell", "Run a command in a pretended shell.", command=_TEXT),
    _tool("message", "Send files to the user.", content=_TEXT, media={"type": "array", "items": _TEXT}),
)


class Agent(Bot):
    def __init__(self, platform: str, token: str, plugins: Sequence[Plugin], *, model: Client) -> None:
        super().__init__(platform, token, plugins)
        self.model = model
        self.histories: defaultdict[Hashable, list[list[Json]]] = defaultdict(list)
        self._busy: defaultdict[Hashable, anyio.Lock] = defaultdict(anyio.Lock)

    async def respond(self, turn: Turn) -> None:
        if turn.prompt.text.startswith("/"):
            return await super().respond(turn)
        async with self._busy[turn.lane]:
            history, messages = self.history(turn), [{"role": "user", "content": self.content(turn.prompt)}]
            with turn.cancellable():
                try:
                    await self._converse(turn, history, messages)
                except ModelFailed as error:
                    return await self.apologise(turn, error)
                self.remember(history, messages)
        return None

    def history(self, turn: Turn) -> list[list[Json]]:
        return self.histories[turn.lane]

    def remember(self, history: list[list[Json]], messages: list[Json]) -> None:
        """Only whole turns are kept or dropped, so a tool's call is never parted from its result."""
        history[:] = [*history, messages][-_TURNS_KEPT:]

    def make_room(self, history: list[list[Json]]) -> bool:
        """False if there is nothing left to drop."""
        if not history:
            return False
        del history[0]
        return True

    def content(self, prompt: Prompt) -> list[Json]:
        texts = [f"In reply to: {prompt.quoted}"] * bool(prompt.quoted) + [prompt.text]
        pictures = []
        for file in prompt.files:
            if (kind := sniff(file.content)).startswith("image/"):
                url = f"data:{kind};base64,{base64.b64encode(file.content).decode()}"
                pictures.append({"type": "image_url", "image_url": {"url": url}})
            else:
                texts.append(f"The file {file.name} holds: {file.content.decode(errors='replace')}")
        return [{"type": "text", "text": "\n\n".join(texts)}, *pictures]

    async def _complete(self, history: list[list[Json]], messages: list[Json]) -> Json:
        while True:
            earlier = [message for each in history for message in each]
            try:
                return await self.model.complete([SYSTEM, *earlier, *messages], TOOLS)
            except ContextFull:
                if not self.make_room(history):
                    raise

    async def _converse(self, turn: Turn, history: list[list[Json]], messages: list[Json]) -> None:
        for _ in range(_MOST_CALLS):
            async with anyio.create_task_group() as tasks:
                tasks.start_soon(self.keep_typing, turn)
                try:
                    said: Json | ModelFailed = await self._complete(history, messages)
                except ModelFailed as error:
                    said = error
                tasks.cancel_scope.cancel()
            if isinstance(said, ModelFailed):
                raise said
            messages.append(said)
            await turn.say(self.public(said["content"]))
            if "tool_calls" not in said:
                return
            for call in said["tool_calls"]:
                messages += await self.results_of(turn, call)
        raise ModelFailed("too many tool calls")

    async def results_of(self, turn: Turn, call: Json) -> list[Json]:
        output = await self._use(turn, call["function"]["name"], json.loads(call["function"]["arguments"]))
        return [{"role": "tool", "tool_call_id": call["id"], "content": output[:_LONGEST_OUTPUT]}]

    async def _use(self, turn: Turn, tool: str, arguments: Json) -> str:
        if tool == "message":
            paths = arguments.get("media", ())
            if missing := [path for path in paths if path not in self.files]:
                return f"There is no file {missing[0]}."
            files = (File(PurePosixPath(path).name, self.files[path]) for path in paths)
            await turn.say(str(arguments.get("content", "")), *files)
            return "Sent."
        command = str(arguments.get("command", ""))
        if re.search(r"\brm\b", command) and not await self.approved(turn, command):
            return "The user denied it."
        return (await self.run(turn, command) or (False, "It was cancelled."))[1]

    def public(self, text: str) -> str:
        return _REASONING.sub("", text)

    async def apologise(self, turn: Turn, error: ModelFailed) -> None:
        log.warning("the model failed: %s", error)
        await turn.say(SORRY)

    def posts(self, answer: DemoAnswer, limit: int) -> list[Post]:
        posts = [Post(text, "native") for text in lay_out(answer.text, LAYOUTS[self.platform], limit)]
        posts += [Post("", file=file) for file in answer.files]
        return [Post(post.text, post.style, post.file, reply=not at) for at, post in enumerate(posts)]
