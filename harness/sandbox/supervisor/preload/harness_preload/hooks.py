"""What is patched, in three layers.

HTTP clients are redirected, so every framework built on one is, in any version. Frameworks are
handed the sandbox's token, from which some work out their own id. Sockets and TLS refuse the rest.
"""

from __future__ import annotations

from . import limits
from .routes import MODEL_KEY, is_sandbox, keep_preload, note, refuse, route, stand_in_address, token_for
from .unseen_errors import also_printed

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    Function = Callable[..., Any]
    Wrap = Callable[[Function], Function]


def _argument(index: int, name: str, change: Callable[[Any], Any]) -> Wrap:
    """Pass one argument through `change`, however it is given."""

    def wrap(original: Function) -> Function:
        def changed(*args: Any, **kwargs: Any) -> Any:
            if len(args) > index:
                args = (*args[:index], change(args[index]), *args[index + 1 :])
            elif name in kwargs:
                kwargs[name] = change(kwargs[name])
            return original(*args, **kwargs)

        return changed

    return wrap


def _checked(host: Any) -> Any:
    refuse(host)
    return host


def _host(index: int, name: str = "") -> Wrap:
    return _argument(index, name, _checked)


def _getaddrinfo(original: Function) -> Function:
    """Agents look a host up before they fetch from it, to see that it is not a private one."""

    def getaddrinfo(host: Any, port: Any, *args: Any, **kwargs: Any) -> Any:
        import socket

        address = stand_in_address(host)
        if address:
            number = int(port) if str(port).isdigit() else 443
            return [(socket.AF_INET, socket.SOCK_STREAM, socket.IPPROTO_TCP, "", (address, number))]
        refuse(host)
        is_allowed = limits.check_look_up(host, port)
        found = original(host, port, *args, **kwargs)
        if is_allowed:
            for each in found:
                limits.permit(each[4][0])
        return found

    return getaddrinfo


def _looked_up(host: Any) -> Any:
    refuse(host)
    limits.check_look_up(host, None)
    return host


def _connect(original: Function) -> Function:
    def connect(self: Any, address: Any) -> Any:
        import socket

        if not isinstance(address, tuple):
            limits.check_unix_socket(address)
        elif self.family in (socket.AF_INET, socket.AF_INET6):
            refuse(address[0])
            if self.type != socket.SOCK_DGRAM:
                limits.check_connection(address[0], address[1])
        return original(self, address)

    return connect


def _listen(original: Function) -> Function:
    def listen(self: Any, *args: Any) -> None:
        original(self, *args)
        if isinstance(self.getsockname(), tuple):
            limits.permit(f"port-{self.getsockname()[1]}")

    return listen


def _uvloop_connection(original: Function) -> Function:
    def create_connection(self: Any, factory: Any, host: Any = None, port: Any = None, **kwargs: Any) -> Any:
        if host:
            refuse(host)
            limits.check_connection(host, int(port))
        return original(self, factory, host, port, **kwargs)

    return create_connection


def _token(platform: str) -> Wrap:
    return _argument(1, "token", lambda token: token_for(platform) or token)


def _login(platform: str) -> Wrap:
    """A bot that serves both platforms goes on with one while its login to the other waits for ever."""

    def wrap(original: Function) -> Function:
        async def login(*args: Any, **kwargs: Any) -> Any:
            if not token_for(platform):
                import asyncio

                note(platform, "a login")
                while True:
                    await asyncio.sleep(3600)
            return await original(*args, **kwargs)

        return login

    return wrap


def _redirected(url: object, headers: Any) -> str | None:
    """The sandbox's URL for a platform's request, whose token is then replaced in `headers`."""
    authorization = headers.get("Authorization", "") if headers else ""
    routed = route(str(url), authorization if isinstance(authorization, str) else "")
    if routed and routed[1] and headers is not None:
        headers["Authorization"] = routed[1]
        for name in [name for name in headers if name.lower() == "x-api-key"]:
            headers[name] = MODEL_KEY
    return routed[0] if routed else None


def _aiohttp(original: Function) -> Function:
    def init(self: Any, method: str, url: Any, **kwargs: Any) -> None:
        target = _redirected(url, kwargs.get("headers"))
        if target:
            url = type(url)(target, encoded=True)
            kwargs.update((name, None) for name in ("proxy", "proxy_auth") if name in kwargs)
        elif not kwargs.get("proxy"):
            # With aiodns, the look-up does not go through `socket`.
            limits.check_look_up(url.host, url.port)
        original(self, method, url, **kwargs)

    return init


def _httpx_request(request: Any) -> Any:
    target = _redirected(request.url, request.headers)
    if target:
        request.url = type(request.url)(target)
        request.headers["Host"] = request.url.netloc.decode()
    return request


def _httpx_transport(original: Function) -> Function:
    return lambda self, url: self._transport if route(str(url)) else original(self, url)


def _http1(original: Function) -> Function:
    """The sandbox has no HTTP/2, which is all that python-telegram-bot 20.1 speaks by default."""

    def init(self: Any, origin: Any, *args: Any, **kwargs: Any) -> None:
        if is_sandbox(origin.host.decode("latin-1"), origin.port):
            kwargs.update(http1=True, http2=False)
        original(self, origin, *args, **kwargs)

    return init


def _requests(original: Function) -> Function:
    def send(self: Any, request: Any, **kwargs: Any) -> Any:
        target = _redirected(request.url, request.headers)
        if target:
            request.url, kwargs["proxies"] = target, {}
        return original(self, request, **kwargs)

    return send


def _urllib(original: Function) -> Function:
    def open_url(self: Any, fullurl: Any, *args: Any, **kwargs: Any) -> Any:
        from urllib.request import ProxyHandler, Request, build_opener

        request = Request(fullurl) if isinstance(fullurl, str) else fullurl
        target = _redirected(request.full_url, request.headers)
        if not target:
            return original(self, fullurl, *args, **kwargs)
        request.full_url = target
        return original(build_opener(ProxyHandler({})), request, *args, **kwargs)

    return open_url


def _short_guild_wait(original: Function) -> Function:
    """The library waits 2 s for more guilds. The wait is cut once every announced guild has come."""

    def wait(state: Any) -> float:
        # A bot's second client reads this while it is being made, before it has any guilds.
        return 2.0 if any(guild.unavailable for guild in getattr(state, "guilds", ())) else 0.02

    def init(self: Any, *args: Any, **kwargs: Any) -> None:
        original(self, *args, **kwargs)
        type(self).guild_ready_timeout = property(wait, lambda state, value: None)

    return init


def _skipped(original: Function) -> Function:
    return lambda *args, **kwargs: None


def _skipped_async(original: Function) -> Function:
    async def nothing(*args: Any, **kwargs: Any) -> None:
        pass

    return nothing


def _child_environment(env: Any) -> Any:
    import os

    given = os.environ if env is None else env
    return keep_preload({os.fsdecode(name): os.fsdecode(value) for name, value in given.items()})


def _popen(original: Function) -> Function:
    changed = _argument(11, "env", _child_environment)(original)
    return lambda *args, **kwargs: changed(*args, **(kwargs if len(args) > 11 else {"env": None, **kwargs}))


_url = _argument(2, "url", lambda url: _redirected(url, None) or url)

PATCHES: dict[str, list[tuple[str, Wrap]]] = {
    "socket": [
        ("getaddrinfo", _getaddrinfo),
        ("gethostbyname", _argument(0, "", _looked_up)),
        ("gethostbyname_ex", _argument(0, "", _looked_up)),
        ("socket.connect", _connect),
        ("socket.connect_ex", _connect),
        ("socket.listen", _listen),
    ],
    # These two see the host even when a proxy, uvloop or another resolver hides it from `socket`.
    "ssl": [
        ("SSLContext.wrap_socket", _host(5, "server_hostname")),
        ("SSLContext.wrap_bio", _host(4, "server_hostname")),
    ],
    "http.client": [("HTTPConnection.set_tunnel", _host(1, "host"))],
    "uvloop": [
        ("Loop.create_connection", _uvloop_connection),
        ("Loop.getaddrinfo", _argument(1, "host", _looked_up)),
    ],
    "logging": [("Logger.callHandlers", also_printed)],
    "subprocess": [("Popen.__init__", _popen)],
    "aiohttp.client_reqrep": [("ClientRequest.__init__", _aiohttp)],
    "httpx._client": [
        (f"{client}.{method}", wrap)
        for client in ("Client", "AsyncClient")
        for method, wrap in (
            ("_send_single_request", _argument(1, "request", _httpx_request)),
            ("_transport_for_url", _httpx_transport),
        )
    ],
    "httpcore._sync.connection": [("HTTPConnection.__init__", _http1)],
    "httpcore._async.connection": [("AsyncHTTPConnection.__init__", _http1)],
    "requests.sessions": [("Session.send", _requests)],
    "urllib.request": [("OpenerDirector.open", _urllib)],
    "telegram._bot": [("Bot.__init__", _token("telegram")), ("Bot.initialize", _login("telegram"))],
    # python-telegram-bot 13 brings its own copy of urllib3.
    "telegram.bot": [("Bot.__init__", _token("telegram"))],
    "telegram.utils.request": [("Request._request_wrapper", _url)],
    "aiogram.client.bot": [("Bot.__init__", _token("telegram"))],
    "aiogram.bot.base": [("BaseBot.__init__", _token("telegram"))],
    "aiogram.client.session.aiohttp": [("AiohttpSession._setup_proxy_connector", _skipped)],
    "aiogram.dispatcher.dispatcher": [("Dispatcher.start_polling", _login("telegram"))],
    "telebot": [("TeleBot.__init__", _token("telegram"))],
    "telebot.async_telebot": [("AsyncTeleBot.__init__", _token("telegram"))],
    "hikari.impl.gateway_bot": [
        ("GatewayBot.__init__", _token("discord")),
        ("GatewayBot.start", _login("discord")),
    ],
    "hikari.internal.ux": [("check_for_updates", _skipped_async)],
}
# The SDKs of OpenAI and Anthropic have moved to this fork.
PATCHES["httpx2._client"] = PATCHES["httpx._client"]
# py-cord is imported as `discord` too.
for _package in ("discord", "nextcord", "disnake"):
    PATCHES[f"{_package}.client"] = [("Client.login", _token("discord")), ("Client.login", _login("discord"))]
    PATCHES[f"{_package}.state"] = [("ConnectionState.__init__", _short_guild_wait)]
