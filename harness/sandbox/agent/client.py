"""Calling a model over OpenAI's Chat Completions, streamed."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import aiohttp

Json = dict[str, Any]
_RAN_OUT = "\n\n(The answer stops here, at the model's limit.)"


class ModelFailed(Exception):
    pass


class ContextFull(ModelFailed):
    pass


@dataclass(frozen=True, slots=True)
class Client:
    url: str
    patience: float

    async def complete(self, messages: Sequence[Json], tools: Sequence[Json]) -> Json:
        """The model's message, without its reasoning."""
        body = {"model": "scripted", "messages": messages, "tools": tools, "stream": True}
        text, calls = "", dict[int, Json]()
        for event in await self._events(body):
            choice = event["choices"][0]
            delta = choice["delta"]
            text += delta.get("content") or ""
            for part in delta.get("tool_calls") or ():
                if (call := calls.setdefault(part["index"], part)) is not part:
                    call["function"]["arguments"] += part["function"]["arguments"]
            if choice["finish_reason"] == "length":
                text += _RAN_OUT
        if not (text.strip() or calls):
            raise ModelFailed("an empty answer")
        return {"role": "assistant", "content": text} | ({"tool_calls": [*calls.values()]} if calls else {})

    async def _events(self, body: Json) -> list[Json]:
        url, timeout = f"{self.url}/chat/completions", aiohttp.ClientTimeout(sock_read=self.patience)
        try:
            async with aiohttp.request("POST", url, json=body, timeout=timeout) as response:
                text = await response.text()
        except (aiohttp.ClientError, TimeoutError) as error:
            raise ModelFailed(type(error).__name__) from None
        if not response.ok:
            kind = ContextFull if "context_length_exceeded" in text else ModelFailed
            raise kind(f"status {response.status}")
        events = text.split("\n\n")
        return [json.loads(event.removeprefix("data: ")) for event in events[: events.index("data: [DONE]")]]
