"""The address guards, as pure functions. Nothing here connects."""

import base64
import ipaddress
from contextlib import nullcontext

import pytest

from harness.core.values import Environment, SenderKind
from harness.drivers.addresses import (
    DISCORD_API,
    bot_path,
    check_addresses,
    environment_of,
    is_loopback,
    may_follow,
    require_loopback,
    session_address,
)
from harness.drivers.settings import DiscordSettings, DiscordTarget, TelegramSettings, TelegramTarget
from harness.drivers.telegram.client import new_client
from harness.drivers.telegram.wire import require_same_side
from harness.errors import Blocked, InputError
from harness.redact import Secret

LOCAL = "http://127.0.0.1:8000"
TELEGRAM = "149.154.167.51"
TOKEN = Secret("12345678:not-a-real-token")


def session(host, key=b"k" * 256):
    packed = b"\2" + ipaddress.ip_address(host).packed + (443).to_bytes(2) + key
    return Secret("1" + base64.urlsafe_b64encode(packed).decode())


def telegram(**fields):
    return TelegramSettings(TelegramTarget(), **fields)


def discord(**fields):
    return DiscordSettings(DiscordTarget(), **fields)


@pytest.mark.parametrize(
    "address",
    [
        "127.0.0.1",
        "127.9.9.9",
        "::1",
        "::ffff:127.0.0.1",
        "localhost:80",
        LOCAL,
        "ws://[::1]:1/",
        "http://LOCALHOST",
    ],
)
def test_loopback_is_recognised(address):
    assert is_loopback(address)


@pytest.mark.parametrize(
    "address",
    [
        "",
        "0.0.0.0",
        "192.0.2.1",
        "http://127.0.0.1.example.com",
        "http://localhost.example.com",
        "http://127.0.0.1@example.com",
        "http://example.com\\@127.0.0.1",
        "http://example.com/127.0.0.1",
        "http://example.com#@127.0.0.1",
        "http://127.0.\n0.1",
        "http://[::1",
    ],
)
def test_a_look_alike_is_not_loopback(address):
    assert not is_loopback(address)


@pytest.mark.parametrize("host", [TELEGRAM, "::1"])
def test_a_session_gives_its_address(host):
    assert session_address(session(host)) == (host, 443)


@pytest.mark.parametrize(
    "broken",
    [Secret(""), Secret("1é"), Secret(session(TELEGRAM).reveal()[:-8]), session(TELEGRAM, key=bytes(256))],
)
def test_a_session_that_telethon_would_replace_with_a_new_one_is_refused(broken):
    with pytest.raises(InputError, match="harness login"):
        session_address(broken)


@pytest.mark.parametrize(
    ("settings", "environment"),
    [
        (telegram(session=session(TELEGRAM)), Environment.LIVE),
        (telegram(session=session("127.0.0.1")), Environment.SANDBOX),
        (telegram(sender=SenderKind.BOT, sender_token=TOKEN), Environment.LIVE),
        (telegram(sender=SenderKind.BOT, session=session(TELEGRAM), api_url=LOCAL), Environment.SANDBOX),
        (discord(), Environment.LIVE),
        (discord(api_url=LOCAL), Environment.SANDBOX),
    ],
)
def test_the_environment_comes_from_the_address_of_the_observer(settings, environment):
    assert environment_of(settings) is environment
    check_addresses(settings)
    if environment is Environment.LIVE:
        with pytest.raises(InputError, match="not on this machine"):
            require_loopback(settings)


@pytest.mark.parametrize(
    "settings",
    [
        discord(api_url="https://example.com/api/v10"),
        discord(api_url=LOCAL, gateway_url="wss://example.com"),
        discord(gateway_url="ws://127.0.0.1:1"),
        telegram(sender=SenderKind.BOT, api_url="https://example.com"),
        telegram(session=session(TELEGRAM), api_url=LOCAL),
        telegram(session=session("127.0.0.1"), bot_token=TOKEN),
        telegram(session=session("0.0.0.0")),
        telegram(session=session("192.0.2.1")),
    ],
)
def test_settings_that_are_neither_wholly_live_nor_wholly_local_are_refused(settings):
    with pytest.raises(InputError):
        check_addresses(settings)


@pytest.mark.parametrize(
    ("url", "api", "followed"),
    [
        ("wss://gateway-us-east1-b.discord.gg", DISCORD_API, True),
        ("https://cdn.discordapp.com/attachments/1/2/a.txt?ex=1", DISCORD_API, True),
        ("http://cdn.discordapp.com/attachments/1/2/a.txt", DISCORD_API, False),
        ("https://notdiscordapp.com/attachments/1/2/a.txt", DISCORD_API, False),
        ("https://cdn.discordapp.com@example.com/", DISCORD_API, False),
        (LOCAL, DISCORD_API, False),
        ("wss://gateway.discord.gg", LOCAL, False),
        ("ws://127.0.0.1:1", LOCAL, True),
    ],
)
def test_an_address_named_by_the_api_must_be_on_its_side(url, api, followed):
    assert may_follow(url, api) is followed


def test_a_data_centre_must_be_on_the_side_of_the_session():
    require_same_side("127.0.0.1", "127.0.0.2")
    require_same_side(TELEGRAM, "149.154.175.50")
    for start, destination in (("127.0.0.1", TELEGRAM), (TELEGRAM, "127.0.0.1")):
        with pytest.raises(Blocked, match="not followed"):
            require_same_side(start, destination)


TEST_SERVER = "149.154.167.40"


@pytest.mark.parametrize(
    ("host", "test_server", "refusal"),
    [
        (TEST_SERVER, True, None),
        ("2001:67c:4e8:f002::e", True, None),
        (TELEGRAM, True, "no test server"),
        (TEST_SERVER, False, "for Telegram's test environment"),
    ],
)
def test_a_session_must_be_for_the_telegram_that_was_chosen(host, test_server, refusal):
    settings = TelegramSettings(TelegramTarget("@a_bot", test_server=test_server), session=session(host))
    with pytest.raises(InputError, match=refusal) if refusal else nullcontext():
        check_addresses(settings)


def test_a_second_account_on_the_real_telegram_is_refused_with_the_test_server():
    target = TelegramTarget("@a_bot", test_server=True)
    with pytest.raises(InputError, match="no test server"):
        check_addresses(
            TelegramSettings(target, session=session(TEST_SERVER), other_session=session(TELEGRAM))
        )


def test_a_sign_in_to_the_test_server_is_aimed_there():
    stored = new_client(1, Secret("0" * 32), "", test_server=True).session
    assert (stored.dc_id, stored.server_address, stored.port) == (2, TEST_SERVER, 80)


def test_the_test_server_has_its_own_bot_api_path_and_is_another_target():
    assert bot_path(TOKEN, test_server=True) == f"{bot_path(TOKEN, test_server=False)}/test"
    assert TelegramTarget("@a_bot").identity == "telegram @a_bot "
    assert TelegramTarget("@a_bot", test_server=True).identity != TelegramTarget("@a_bot").identity
