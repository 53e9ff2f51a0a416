"""What a bot asks about itself and about users."""

from harness.drivers.addresses import is_loopback
from harness.sandbox.discord import shapes
from harness.sandbox.discord.errors import ApiError, Code, Json, Unimplemented
from harness.sandbox.discord.routing import Call, Routes

routes = Routes("Start-up, users and applications")


def check_application(call: Call) -> None:
    if "application_id" in call.path and (id := call.id("application_id")) != call.user.id:
        raise ApiError(Code.NOT_THE_OWNER if id in call.world.users else Code.UNKNOWN_APPLICATION)


@routes("GET /gateway")
def get_gateway(call: Call) -> Json:
    return {"url": call.world.gateway_url}


@routes("GET /gateway/bot")
def get_bot_gateway(call: Call) -> Json:
    limit = {"total": 1000, "remaining": 1000, "reset_after": 86_400_000, "max_concurrency": 1}
    return {"url": call.world.gateway_url, "shards": 1, "session_start_limit": limit}


@routes("GET /applications/@me", "GET /oauth2/applications/@me", "GET /applications/{application_id}")
def get_application(call: Call) -> Json:
    check_application(call)
    return shapes.application(call.world, call.user)


@routes("PATCH /applications/@me")
def edit_application(call: Call) -> Json:
    call.only("description", "interactions_endpoint_url")
    if "interactions_endpoint_url" in call.form and call.user is call.world.bot:
        url = call.form.url("interactions_endpoint_url") or ""
        if url and not is_loopback(url):
            raise Unimplemented("an interactions endpoint that is not on loopback")
        call.world.endpoint = url
    call.user.description = call.form.text("description", 400) or call.user.description
    return shapes.application(call.world, call.user)


@routes("GET /applications/{application_id}/entitlements")
def list_entitlements(call: Call) -> list[Json]:
    check_application(call)
    return []


@routes("GET /soundboard-default-sounds")
def list_default_sounds(call: Call) -> list[Json]:
    """Pycord asks at every start."""
    return []


@routes("GET /users/@me")
def get_own_user(call: Call) -> Json:
    return shapes.own_user(call.user)


@routes("PATCH /users/@me")
def edit_own_user(call: Call) -> Json:
    call.only("username")
    call.user.name = call.form.text("username", 32, 2) or call.user.name
    call.hub.publish("USER_UPDATE", None, None, shapes.own_user(call.user), only=call.user)
    return shapes.own_user(call.user)


@routes("GET /users/{user_id}")
def get_user(call: Call) -> Json:
    user = call.world.users.get(call.id("user_id"))
    if not user:
        raise ApiError(Code.UNKNOWN_USER)
    return shapes.user(user)


@routes("GET /users/@me/guilds")
def list_own_guilds(call: Call) -> list[Json]:
    world, query = call.world, call.query
    on_page = (query.snowflake("after") or 0) < world.guild_id < (query.snowflake("before") or 2**63)
    if not on_page or not world.member(call.user.id):
        return []
    guild = {
        key: value for key, value in shapes.guild(world).items() if key in ("id", "name", "icon", "banner")
    }
    own = {"owner": False, "permissions": str(world.permissions(call.user)), "features": []}
    return [guild | own | guild_counts(call)]


def guild_counts(call: Call) -> Json:
    counts = {
        "approximate_member_count": len(call.world.members()),
        "approximate_presence_count": len(call.hub.presences),
    }
    return counts if call.query.flag("with_counts") else {}


@routes("POST /users/@me/channels")
def open_dm(call: Call) -> Json:
    call.only("recipient_id")
    recipient = call.world.users.get(call.form.need_snowflake("recipient_id"))
    if not recipient:
        raise ApiError(Code.INVALID_RECIPIENT)
    if recipient.bot:
        raise ApiError(Code.DM_WITH_A_BOT)
    return shapes.channel(call.world, call.world.open_dm(call.user, recipient), call.user)
