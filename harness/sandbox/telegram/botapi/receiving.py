"""Methods by which a bot starts up and gets its updates and files."""

import ipaddress
import re
from urllib.parse import urlsplit

from harness.sandbox.telegram.botapi.call import Call
from harness.sandbox.telegram.botapi.inbox import Webhook
from harness.sandbox.telegram.botapi.render import present, user
from harness.sandbox.telegram.botapi.stand_ins import real_file
from harness.sandbox.telegram.media import MIB
from harness.sandbox.telegram.model import File, Json
from harness.sandbox.telegram.refusals import TelegramError, Unimplemented
from harness.sandbox.telegram.registry import Registry

method = Registry("Bot API: start-up, updates and files")

DOWNLOAD_LIMIT = 20 * MIB
_WEBHOOK_PORTS = (80, 88, 443, 8443)


@method("getMe")
def get_me(call: Call) -> Json:
    return user(call.bot) | {
        "can_join_groups": True,
        "can_read_all_group_messages": call.world.reads_everything(call.bot),
        "supports_inline_queries": call.bot is call.world.bot,
        "can_connect_to_business": False,
        "has_main_web_app": False,
        "has_topics_enabled": False,
    }


def _allow(call: Call) -> None:
    """The choice lasts until it is made again. One that cannot be read is ignored."""
    try:
        kinds = call.json("allowed_updates", "allowed updates")
    except TelegramError:
        return
    if isinstance(kinds, list):
        call.inbox.allowed = [str(kind).lower() for kind in kinds]


@method("getUpdates")
async def get_updates(call: Call) -> list[Json]:
    _allow(call)
    limit, timeout = call.bounded("limit", 100, 1, 100), call.bounded("timeout", 0, 0, 50)
    return await call.inbox.poll(call.integer("offset"), limit, timeout)


def loopback_url(url: str) -> str | None:
    """The URL with its host as a loopback address, or None if it may lead anywhere else."""
    try:
        parts = urlsplit(url)
        address = ipaddress.ip_address("127.0.0.1" if parts.hostname == "localhost" else parts.hostname or "")
        port = parts.port
    except ValueError:
        return None
    if not address.is_loopback or parts.scheme not in ("http", "https"):
        return None
    host = parts.hostname if parts.hostname == "localhost" or address.version == 4 else f"[{address}]"
    return parts._replace(netloc=f"{host}:{port}" if port else str(host)).geturl()


def _behind_proxy(call: Call, url: str) -> str:
    """Where a public URL leads on this machine. The sandbox stands in for the bot's reverse proxy."""
    try:
        parts = urlsplit(url if "://" in url else f"https://{url}")
        public_port = parts.port or 443
    except ValueError:
        raise TelegramError("invalid webhook URL specified") from None
    if not parts.hostname:
        raise TelegramError("invalid webhook URL specified")
    if parts.scheme != "https":
        raise TelegramError("bad webhook: An HTTPS URL must be provided for webhook")
    if public_port not in _WEBHOOK_PORTS:
        raise TelegramError("bad webhook: Webhook can be set up only on ports 80, 88, 443 or 8443")
    if not (port := call.world.switches.webhook_port):
        raise Unimplemented("webhooks outside loopback, unless --switch webhook-port=PORT is given")
    # A bot that uploads a certificate serves TLS itself.
    scheme = "https" if call.uploads else "http"
    return parts._replace(scheme=scheme, netloc=f"localhost:{port}").geturl()


@method("setWebhook")
def set_webhook(call: Call) -> bool:
    url, secret = call.text("url"), call.text("secret_token")
    if not url:
        return delete_webhook(call)
    if not re.fullmatch(r"[A-Za-z0-9_-]{0,256}", secret):
        raise TelegramError("secret token contains unallowed characters")
    address = loopback_url(url) or _behind_proxy(call, url)
    _allow(call)
    if call.flag("drop_pending_updates"):
        call.inbox.clear()
    call.inbox.set_webhook(Webhook(url, address, secret, call.bounded("max_connections", 40, 1, 100)))
    return True


@method("deleteWebhook")
def delete_webhook(call: Call) -> bool:
    if call.flag("drop_pending_updates"):
        call.inbox.clear()
    call.inbox.set_webhook(None)
    return True


@method("getWebhookInfo")
def get_webhook_info(call: Call) -> Json:
    hook = call.inbox.webhook
    date, error = hook.last_error if hook and hook.last_error else (0, "")
    return {
        "url": hook.url if hook else "",
        "has_custom_certificate": False,
        "pending_update_count": len(call.inbox.pending),
    } | present(
        max_connections=hook and hook.max_connections,
        allowed_updates=call.inbox.allowed,
        last_error_date=date,
        last_error_message=error,
    )


@method("logOut")
def log_out(call: Call) -> bool:
    call.inbox.logged_out = True
    return True


@method("close")
def close(call: Call) -> bool:
    # Telegram refuses this for the first ten minutes after a bot starts.
    if (wait := call.world.started + 600 - call.world.now()) > 0:
        raise TelegramError(f"retry after {wait}", 429, retry_after=wait)
    return True


def file_path(file: File) -> str:
    folder = {"audio": "music", "voice": "voice"}.get(file.kind, f"{file.kind}s")
    ending = re.search(r"\.[A-Za-z0-9]{1,8}$", file.name)
    usual = {"photo": ".jpg", "voice": ".oga"}.get(file.kind)
    return f"{folder}/file_{file.id + file.reduced_to}{usual or (ending[0] if ending else '')}"


@method("getFile")
def get_file(call: Call) -> Json:
    if not call.text("file_id"):
        raise TelegramError("file_id not specified")
    file = call.view.known_size(call.text("file_id")) or real_file(call.world, call.text("file_id"))
    if file is None:
        raise TelegramError("invalid file_id")
    if len(file.data) > DOWNLOAD_LIMIT:
        raise TelegramError("file is too big")
    call.inbox.downloads[file_path(file)] = file
    return call.view.file_ids(file) | {"file_path": file_path(file)}
