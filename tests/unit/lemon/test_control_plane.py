from contextlib import asynccontextmanager

import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer as Server

from harness.core.values import Lane, Place
from harness.errors import Blocked, InputError
from harness.lemon.control_plane import checked_url, reset_session, session_key

pytestmark = pytest.mark.anyio
HELLO = [{"type": "hello-ok"}]


@asynccontextmanager
async def control_plane(answers):
    """Answers each method with its frames, in which the id "ours" is the request's. None hangs up."""
    requests = []

    async def serve(request):
        socket = web.WebSocketResponse()
        await socket.prepare(request)
        async for message in socket:
            requests.append(call := message.json())
            for frame in answers[call["method"]]:
                if frame is None:
                    await socket.close()
                elif isinstance(frame, str):
                    await socket.send_str(frame)
                else:
                    await socket.send_json(frame | {"id": call["id"]} if frame.get("id") == "ours" else frame)
        return socket

    app = web.Application()
    app.router.add_get("/ws", serve)
    async with Server(app, host="127.0.0.1") as server:
        yield f"ws://127.0.0.1:{server.port}/ws", requests


async def test_a_reset_connects_as_operator_and_reads_past_other_frames():
    noise = ["not json", "[]", {"type": "event"}, {"type": "res", "id": "theirs", "ok": False}]
    answers = {
        "connect": noise + HELLO,
        "sessions.reset": [*noise, {"type": "res", "id": "ours", "ok": True}],
    }
    async with control_plane(answers) as (url, requests):
        await reset_session(url, "agent:a")
    assert [(call["type"], call["method"], call["params"]) for call in requests] == [
        (
            "req",
            "connect",
            {"role": "operator", "scopes": ["operator.admin"], "client": {"id": "channel-harness"}},
        ),
        ("req", "sessions.reset", {"sessionKey": "agent:a"}),
    ]


@pytest.mark.parametrize(
    ("connect", "reset", "cause"),
    [
        ([{"type": "res", "id": "ours", "ok": False, "error": "who?"}], [], 'refused `connect`: "who'),
        (HELLO, [{"type": "res", "id": "ours", "ok": "yes"}], "refused `sessions.reset`"),
        (HELLO, [{"type": "res", "id": "theirs", "ok": True}, None], "closed the connection"),
    ],
)
async def test_anything_but_its_own_ok_blocks_the_check(connect, reset, cause):
    async with control_plane({"connect": connect, "sessions.reset": reset}) as (url, _):
        with pytest.raises(Blocked, match=cause):
            await reset_session(url, "agent:a")


async def test_silence_and_a_wrong_path_block_without_showing_the_query():
    async with control_plane({"connect": []}) as (url, _):
        with pytest.raises(Blocked, match="did not answer"):
            await reset_session(url, "agent:a", timeout=0.1)
        with pytest.raises(Blocked, match="HTTP 404") as error:
            await reset_session(url + "x?key=hunter2", "agent:a")
    assert "hunter2" not in str(error.value)


@pytest.mark.parametrize(
    ("lane", "ending"),
    [
        (Lane(Place.GROUP, 10), "group:10:sub:7"),
        (Lane(Place.THREAD, 10, 11), "group:11:sub:7"),
        (Lane(Place.DM, 12), "dm:12"),
    ],
)
def test_the_key_names_the_place_and_the_sender(lane, ending):
    assert session_key("main", "work", lane, 7) == f"agent:main:discord:work:{ending}"


@pytest.mark.parametrize(
    "url", ["", "localhost:4040", "http://localhost/ws", "ws://", "ws://h:port", "ws://[/"]
)
def test_what_is_not_a_websocket_url_is_refused(url):
    with pytest.raises(InputError):
        checked_url(url)
