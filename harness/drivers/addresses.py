"""Where settings lead, and where a credential may go. Pure: nothing here resolves a name or connects."""

import base64
import ipaddress
import re
from urllib.parse import urlsplit

from harness.core.values import Environment, SenderKind
from harness.drivers.settings import DiscordSettings, Settings, TelegramSettings
from harness.errors import InputError
from harness.redact import Secret

TELEGRAM_API = "https://api.telegram.org"
DISCORD_API = "https://discord.com/api/v10"

TEST_SIGN_IN = (2, "149.154.167.40", 80)
"""The data centre, address and port at which a sign-in to Telegram's test environment begins."""

_TEST_DATA_CENTRES = frozenset(
    {"149.154.175.10", "149.154.175.40", "149.154.167.40", "149.154.175.117"}
    | {"2001:b28:f23d:f001::e", "2001:67c:4e8:f002::e", "2001:b28:f23d:f003::e"}
)
_DISCORD_DOMAINS = ("discord.gg", "discord.com", "discordapp.com", "discordapp.net")
# URL parsers disagree about where the host is once one of these comes before the path.
_AMBIGUOUS = re.compile(r"[@\\%\s]")
# A string session is a version digit, then base64 of: data centre (1 byte), address, port (2), key (256).
_SESSION_BESIDES_ADDRESS = 259


def is_loopback(host_or_url: str) -> bool:
    host = _host(host_or_url)
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        return host == "localhost"
    return (getattr(address, "ipv4_mapped", None) or address).is_loopback


def session_address(session: Secret) -> tuple[str, int]:
    text = session.reveal()
    try:
        packed = base64.urlsafe_b64decode(text[1:])
        end = 1 + len(packed) - _SESSION_BESIDES_ADDRESS
        if not text.startswith("1") or end not in (5, 17) or not any(packed[end + 2 :]):
            raise ValueError
    except ValueError:
        raise InputError(
            "The Telegram session is not a Telethon string session.", "Run `harness login` to make one."
        ) from None
    return str(ipaddress.ip_address(packed[1:end])), int.from_bytes(packed[end : end + 2])


def uses_account(settings: TelegramSettings) -> bool:
    """Whether the user account observes, rather than the second bot."""
    if settings.sender is SenderKind.PERSON:
        return settings.session is not None or settings.sender_token is None
    return settings.sender is SenderKind.USER


def environment_of(settings: Settings) -> Environment:
    local = any(map(is_loopback, _addresses(settings)))
    return Environment.SANDBOX if local else Environment.LIVE


def require_loopback(settings: Settings) -> None:
    addresses = _addresses(settings)
    if isinstance(settings, TelegramSettings) and (settings.sender_token or settings.bot_token):
        addresses.append(settings.api_url or TELEGRAM_API)
    for address in addresses:
        if not is_loopback(address):
            raise InputError(
                f"A sandbox run would connect to {_shown(address)}, which is not on this machine.",
                "Use the addresses that `harness sandbox` prints.",
            )


def check_override(url: str | None) -> None:
    if url is not None and not is_loopback(url):
        raise InputError(
            f"The platform's address is overridden with {_shown(url)}; no credential is sent there.",
            "Remove the override, or point it at a sandbox on 127.0.0.1.",
        )


def check_addresses(settings: Settings) -> None:
    """Refuse settings that lead anywhere but wholly to the real service or wholly to this machine."""
    check_override(settings.api_url)
    if isinstance(settings, DiscordSettings):
        check_override(settings.gateway_url)
    if settings.api_url is not None or environment_of(settings) is Environment.SANDBOX:
        require_loopback(settings)
    elif isinstance(settings, TelegramSettings) and uses_account(settings) and settings.session:
        # A sandbox reached by 0.0.0.0 or over the local network must not yield live proofs.
        for host in _addresses(settings):
            if not ipaddress.ip_address(host).is_global:
                raise InputError(
                    f"The Telegram session leads to {host}, which is neither Telegram nor loopback.",
                    "Run `harness login` to make a new one.",
                )
            _require_chosen_server(host, test_server=settings.target.test_server)


def _require_chosen_server(host: str, *, test_server: bool) -> None:
    """Otherwise a trial would use a real account, or a pass on the test server would count as a real one."""
    if test_server and host not in _TEST_DATA_CENTRES:
        raise InputError(
            f"`test_server` is on, but the Telegram session leads to {host}, which is no test server.",
            "Run `harness login --force` to sign in to the test environment.",
        )
    if not test_server and host in _TEST_DATA_CENTRES:
        raise InputError(
            "The Telegram session is for Telegram's test environment.",
            "Set `test_server = true` under [telegram] in harness.toml, or run `harness login --force`.",
        )


def bot_path(token: Secret, *, test_server: bool) -> str:
    """What comes before a method's name, or a file's path, in an address of the Bot API."""
    return f"bot{token.reveal()}/test" if test_server else f"bot{token.reveal()}"


def may_follow(url: str, api_url: str) -> bool:
    """Whether a gateway or file address that Discord's API named belongs with that API."""
    if is_loopback(api_url):
        return is_loopback(url)
    host = _host(url)
    known = any(host == domain or host.endswith(f".{domain}") for domain in _DISCORD_DOMAINS)
    return known and url.startswith(("https://", "wss://"))


def _addresses(settings: Settings) -> list[str]:
    if isinstance(settings, DiscordSettings):
        return [settings.api_url or DISCORD_API, *filter(None, [settings.gateway_url])]
    if uses_account(settings) and settings.session:
        return [session_address(one)[0] for one in (settings.session, settings.other_session) if one]
    return [settings.api_url or TELEGRAM_API]


def _host(host_or_url: str) -> str:
    """The host in lower case, or nothing if there is any doubt about it."""
    try:
        return str(ipaddress.ip_address(host_or_url))
    except ValueError:
        pass
    try:
        parts = urlsplit(host_or_url if "://" in host_or_url else f"//{host_or_url}")
    except ValueError:
        return ""
    if _AMBIGUOUS.search(parts.netloc) or not host_or_url.isprintable():
        return ""
    return parts.hostname or ""


def _shown(address: str) -> str:
    return _host(address) or "an unreadable address"
