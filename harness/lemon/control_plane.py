"""Resets an agent session over Lemon's control-plane WebSocket."""

import json
import uuid
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

import anyio

from harness.core.reasons import Reason
from harness.core.values import Lane, Place
from harness.errors import Blocked, InputError

if TYPE_CHECKING:
    from aiohttp import ClientWebSocketResponse

Json = dict[str, Any]

DEFAULT_URL = "ws://127.0.0.1:4040/ws"
_HELLO = {"role": "operator", "scopes": ["operator.admin"], "client": {"id": "channel-harness"}}
_FIX = "Check that Lemon is running, and that --control-plane-ws-url is its control plane."


class _Refused(Exception):
    pass


def checked_url(url: str) -> str:
    try:
        parts = urlsplit(url.strip())
        valid = parts.scheme in ("ws", "wss") and bool(parts.hostname) and parts.port != 0
    except ValueError:
        valid = False
    if not valid:
        raise InputError(
            "the control plane's address is not a WebSocket URL", f"Write it like {DEFAULT_URL}."
        )
    return url.strip()


def session_key(agent: str, account: str, lane: Lane, sender: int | None) -> str:
    prefix = f"agent:{agent}:discord:{account}"
    if lane.place is Place.DM:
        return f"{prefix}:dm:{lane.chat}"
    if sender is None:
        raise Blocked(
            Reason.HOOK_FAILED,
            "the session cannot be reset, because its key contains the id of the sender, who is not known",
            "Add --sender-bot-token-index, or name the person with --person.",
        )
    return f"{prefix}:group:{lane.thread or lane.chat}:sub:{sender}"


async def reset_session(url: str, key: str, *, timeout: float = 20.0) -> None:
    await call(url, "sessions.reset", {"sessionKey": key}, timeout=timeout)


async def call(url: str, method: str, params: Json, *, timeout: float = 20.0) -> Json:
    """Connect as an operator, make one request, and return its answer."""
    import aiohttp

    try:
        with anyio.fail_after(timeout):
            async with aiohttp.ClientSession() as session, session.ws_connect(url) as socket:
                await _call(socket, "connect", _HELLO)
                return await _call(socket, method, params)
    except _Refused as refusal:
        problem = str(refusal)
    except TimeoutError:
        problem = f"did not answer in {timeout:g} s"
    except aiohttp.WSServerHandshakeError as error:
        problem = f"is not a WebSocket (HTTP {error.status})"
    except (aiohttp.ClientError, OSError):
        problem = "cannot be reached"
    # The rest of a URL can hold a password or a token.
    address = urlsplit(url).netloc.rpartition("@")[2]
    raise Blocked(Reason.HOOK_FAILED, f"`{method}` failed: the control plane at {address} {problem}", _FIX)


async def _call(socket: "ClientWebSocketResponse", method: str, params: Json) -> Json:
    id = str(uuid.uuid4())
    await socket.send_json({"type": "req", "id": id, "method": method, "params": params})
    async for message in socket:
        frame = _frame(message.data)
        if method == "connect" and frame.get("type") == "hello-ok":
            return frame
        if frame.get("type") == "res" and frame.get("id") == id:
            if frame.get("ok") is not True:
                raise _Refused(f"refused `{method}`: {json.dumps(frame.get('error'))[:200]}")
            if method != "connect":
                return frame
    raise _Refused(f"closed the connection before it answered `{method}`")


def _frame(data: Any) -> Json:
    try:
        frame = json.loads(data)
    except (TypeError, ValueError, RecursionError):
        return {}
    return frame if isinstance(frame, dict) else {}
