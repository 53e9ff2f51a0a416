"""An application's interactions endpoint: signed requests over HTTP, in place of the gateway's events."""

import json

import aiohttp
import anyio

from harness.sandbox.discord.errors import ApiError, Json
from harness.sandbox.discord.events import Hub
from harness.sandbox.discord.forms import Form
from harness.sandbox.discord.model import Interaction
from harness.sandbox.discord.routes import interactions
from harness.sandbox.discord.routing import Call
from harness.sandbox.discord.world import World

_CALL = "interactions endpoint"
_PING = 1
_KNOCK_EVERY = 0.1


async def _post(world: World, payload: Json, *, forged: bool = False) -> tuple[int, object]:
    """The status, which is 0 if there was no answer in time, and the body if it is JSON."""
    body, timestamp = json.dumps(payload).encode(), str(int(world.now()))
    signature = world.application_key.sign(timestamp.encode() + body + b" " * forged)
    headers = {
        "Content-Type": "application/json",
        "X-Signature-Ed25519": signature.hex(),
        "X-Signature-Timestamp": timestamp,
        "User-Agent": "Discord-Interactions/1.0",
    }
    timeout = aiohttp.ClientTimeout(total=interactions.DEADLINE)
    try:
        async with (
            aiohttp.ClientSession(connector=world.bot_network.connector(), timeout=timeout) as session,
            session.post(world.endpoint, data=body, headers=headers, allow_redirects=False) as response,
        ):
            return (
                response.status,
                await response.json() if response.content_type == "application/json" else None,
            )
    except (aiohttp.ClientError, TimeoutError, ValueError):
        return 0, None


async def until_verified(world: World) -> None:
    """Discord takes an endpoint only once it has answered a ping and refused a forged one."""
    problems: set[str] = set()
    while True:
        ping = {"id": str(world.new_id()), "application_id": str(world.bot.id), "type": _PING, "version": 1}
        ping |= {
            "token": "ping",
            "entitlements": [],
            "authorizing_integration_owners": {},
            "app_permissions": "0",
        }
        status, body = await _post(world, ping)
        if status == 200 and isinstance(body, dict) and body.get("type") == _PING:
            if (status := (await _post(world, ping, forged=True))[0]) >= 400:
                return
            problem = f"it answered a forged signature with {status}; verify it with DISCORD_PUBLIC_KEY"
        else:
            problem = f'it answered a ping with {status}, and not with 200 and {{"type": 1}} as JSON'
        if status and problem not in problems:
            problems.add(problem)
            world.refuse(_CALL, problem, None)
        await anyio.sleep(_KNOCK_EVERY)


async def deliver(hub: Hub, interaction: Interaction, shape: Json) -> None:
    """The body of the answer is the first response. After a 202 that comes by the callback instead."""
    world = hub.world
    status, body = await _post(world, shape)
    if status == 202 or (interaction.acknowledged and status < 300):
        return None
    if status != 200 or body is None:
        problem = f"it answered {status} with no JSON" if status else "it did not answer within 3 s"
        return world.refuse(_CALL, problem, interaction.channel)
    path = Form({"interaction_id": interaction.id, "interaction_token": interaction.token})
    try:
        interactions.respond(Call(hub, world.bot, path, Form({}), body, ()))
    except ApiError as error:
        world.refuse(_CALL, str(error), interaction.channel)
