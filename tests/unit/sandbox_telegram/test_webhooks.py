import socket

import pytest
from aiohttp import web

from harness.core.values import Lane, Place
from harness.sandbox.telegram.botapi.receiving import loopback_url
from tests.unit.sandbox_telegram.clients import until, validate

pytestmark = pytest.mark.anyio


class Hook:
    """A bot's web server. Its port is held from the start, and opened by `listen`."""

    def __init__(self, sock):
        self.sock = sock
        self.url = f"http://127.0.0.1:{sock.getsockname()[1]}/hook"
        self.received = []
        self.paths = []
        self.answers = []
        self.runner = web.ServerRunner(web.Server(self.handle))

    async def listen(self):
        await self.runner.setup()
        await web.SockSite(self.runner, self.sock).start()

    async def handle(self, request):
        update = await request.json()
        validate("getUpdates", [update])
        self.paths.append(request.path_qs)
        self.received.append(
            (update["message"]["text"], request.headers.get("X-Telegram-Bot-Api-Secret-Token"))
        )
        return self.answers.pop(0) if self.answers else web.Response()


@pytest.fixture
async def hook():
    with socket.socket() as sock:
        sock.bind(("127.0.0.1", 0))
        hook = Hook(sock)
        yield hook
        await hook.runner.cleanup()


async def test_a_bot_listens_once_its_port_opens_and_may_answer_in_its_response(server, bot, hook, group):
    await bot("setWebhook", url=hook.url, secret_token="s3cret")
    await until(lambda: server.bot_api.under_test.webhook.last_error)
    assert not server.bot_api.under_test.is_listening
    await hook.listen()
    await server.bot_listening()
    hook.answers.append(web.json_response({"method": "sendMessage", "chat_id": group, "text": "pong"}))
    await server.person_says(Lane(Place.GROUP, group), "ping")
    await until(lambda: server.world.group.posts[-1].content.text == "pong")
    assert hook.received == [("ping", "s3cret")]


async def test_an_update_is_repeated_until_taken_and_holds_up_its_chat(server, bot, hook, group):
    await hook.listen()
    hook.answers.append(web.Response(status=302, headers={"Location": f"{hook.url}/moved"}))
    for text in "ab":
        await server.person_says(Lane(Place.GROUP, group), text)
    await bot("setWebhook", url=hook.url)
    await until(lambda: not server.bot_api.under_test.pending)
    assert [text for text, _ in hook.received] == ["a", "a", "b"]
    assert (await bot("getWebhookInfo"))["last_error_message"] == "Wrong response from the webhook: 302 Found"
    assert [(r.call, r.error, r.lane) for r in server.refusals] == [
        ("webhook", "Wrong response from the webhook: 302 Found", Lane(Place.GROUP, group))
    ]


async def test_a_port_that_stays_shut_is_reported(server, bot, hook):
    await bot("setWebhook", url=hook.url)
    await until(lambda: server.refusals)
    assert server.refusals[0].error == f"nothing listens on its port, {hook.sock.getsockname()[1]}"


async def test_a_public_url_is_delivered_to_the_port_that_the_switch_names(server, bot, hook, group):
    url = "https://bot.invalid:8443/in?key=1"
    assert "webhook-port=PORT" in await bot.refusal("setWebhook", url=url)
    server.switches.webhook_port = hook.sock.getsockname()[1]
    await hook.listen()
    await bot("setWebhook", url=url)
    await server.person_says(Lane(Place.GROUP, group), "ping")
    await until(lambda: hook.paths)
    assert (hook.paths, (await bot("getWebhookInfo"))["url"]) == (["/in?key=1"], url)


@pytest.mark.parametrize(
    ("url", "said"),
    [
        ("http://bot.invalid/", "An HTTPS URL must be provided"),
        ("https://bot.invalid:8080/", "only on ports 80, 88, 443 or 8443"),
        ("https://bot.invalid:port/", "invalid webhook URL"),
        ("https:///in", "invalid webhook URL"),
    ],
)
async def test_a_public_url_must_be_one_that_telegram_takes(server, bot, hook, url, said):
    server.switches.webhook_port = hook.sock.getsockname()[1]
    assert said in await bot.refusal("setWebhook", url=url)


async def test_a_failed_method_in_a_response_is_recorded(server, bot, hook, group):
    await hook.listen()
    hook.answers.append(web.json_response({"method": "sendMessage", "chat_id": group}))
    await bot("setWebhook", url=hook.url)
    await server.person_says(Lane(Place.GROUP, group), "ping")
    await until(lambda: server.refusals)
    assert server.refusals[0].error == "400 Bad Request: message text is empty"


async def test_polling_conflicts_with_a_webhook_until_it_is_deleted(server, bot, hook, group):
    await bot("setWebhook", url=hook.url)
    await server.person_says(Lane(Place.GROUP, group), "kept")
    assert (await bot.refusal("getUpdates")).startswith(
        "409 Conflict: can't use getUpdates method while webhook"
    )
    await bot("deleteWebhook")
    assert await bot.texts() == ["kept"]


@pytest.mark.parametrize(
    ("url", "address"),
    [
        ("http://127.0.0.1:8080/a?b", "http://127.0.0.1:8080/a?b"),
        ("https://[::1]:8443/", "https://[::1]:8443/"),
        ("http://LOCALHOST/a", "http://localhost/a"),
        ("http://name@127.0.0.1/", "http://127.0.0.1/"),
        ("https://example.invalid/", None),
        ("http://127.0.0.1.example.invalid/", None),
        ("http://127.0.0.1@example.invalid/", None),
        ("http://192.0.2.1/", None),
        ("http://0.0.0.0/", None),
        ("ftp://127.0.0.1/", None),
        ("http://127.0.0.1:port/", None),
    ],
)
def test_only_loopback_can_be_a_webhook(url, address):
    assert loopback_url(url) == address
