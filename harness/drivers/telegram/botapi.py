"""Telegram's HTTP Bot API."""

import json
from collections.abc import AsyncGenerator, AsyncIterator, Mapping
from contextlib import asynccontextmanager
from typing import Any
from urllib.parse import quote

import aiohttp

from harness.core.chat_events import Sink
from harness.core.reasons import Reason
from harness.core.values import Lane
from harness.drivers import web
from harness.drivers.addresses import TELEGRAM_API, bot_path, check_override
from harness.drivers.base import Upload
from harness.drivers.call_log import CallLog
from harness.drivers.calls import TIMEOUTS, CallRefused, Limited, ignore, persist, upload_time
from harness.drivers.telegram.account_lock import AccountLock
from harness.errors import Blocked
from harness.redact import Secret

# A token that is not even shaped like one gets 404.
_BY_STATUS = {
    401: Reason.AUTH_FAILED,
    404: Reason.AUTH_FAILED,
    403: Reason.MISSING_PERMISSION,
    409: Reason.CONNECTION_LOST,
}
_NOT_ALLOWED = ("not enough rights", "have no rights", "TOPIC_CLOSED", "CHAT_ADMIN_REQUIRED")


class BotApi:
    def __init__(
        self,
        session: aiohttp.ClientSession,
        token: Secret,
        url: str,
        sink: Sink,
        calls: CallLog,
        test_server: bool,
    ) -> None:
        self.calls = calls
        self.lock: AccountLock | None = None
        """Where a long wait is remembered."""
        self._session = session
        self._path = bot_path(token, test_server=test_server)
        self._url = url
        self._sink = sink
        self._stopped: Blocked | None = None

    @property
    def stopped(self) -> bool:
        """No call will be made again, since a long wait was asked for."""
        return self._stopped is not None

    async def call(
        self,
        method: str,
        params: web.Json | None = None,
        *,
        files: Mapping[str, Upload] | None = None,
        lane: Lane | None = None,
        repeatable: bool = True,
        extra: float = 0,
        sink: Sink | None = None,
    ) -> Any:
        what = f"{method} on Telegram"
        given = {name: value for name, value in (params or {}).items() if value is not None}
        fields = {
            name: value if isinstance(value, str) else json.dumps(value) for name, value in given.items()
        }

        async def attempt() -> Any:
            if self._stopped:
                raise self._stopped.with_traceback(None)
            answer = await web.exchange(
                self._session,
                "POST",
                f"{self._url}/{self._path}/{method}",
                noting=self.calls.call(method),
                extra=extra + upload_time(sum(len(file.content) for file in (files or {}).values())),
                json=None if files else given,
                data=web.form(fields, files) if files else None,
            )
            return self._read(answer, what)

        return await persist(attempt, what, sink or self._sink, lane, repeatable=repeatable)

    def download(self, file_path: str) -> AsyncGenerator[bytes, None]:
        url = f"{self._url}/file/{self._path}/{quote(file_path)}"
        return web.stream(self._session, url, self._sink)

    def _read(self, answer: web.HttpResponse, what: str) -> Any:
        body = answer.body if isinstance(answer.body, dict) else {}
        if body.get("ok"):
            return body["result"]
        if answer.status == 429:
            asked = (body.get("parameters") or {}).get("retry_after")
            limit = Limited(web.seconds(asked, answer.headers.get("Retry-After")))
            if limit.seconds and limit.seconds > TIMEOUTS.longest_wait:
                self._stopped = Blocked(
                    Reason.RATE_LIMITED, f"Telegram tells the bot to wait {limit.seconds:.0f} s."
                )
                if self.lock:
                    self.lock.remember_wait(limit.seconds)
            raise limit
        if "ok" not in body:
            raise web.intercepted(what, answer)
        said = str(body.get("description", "no reason given"))
        reason = _BY_STATUS.get(answer.status, Reason.PROMPT_REFUSED)
        if any(phrase in said for phrase in _NOT_ALLOWED):
            reason = Reason.MISSING_PERMISSION
        raise CallRefused(reason, f"{what} got HTTP {answer.status}: {said}", answer.status, said)


@asynccontextmanager
async def open_bot_api(
    token: Secret,
    api_url: str | None,
    sink: Sink = ignore,
    calls: CallLog | None = None,
    *,
    test_server: bool = False,
) -> AsyncIterator[BotApi]:
    check_override(api_url)
    web.require_token(token, "Telegram")
    async with web.open_session() as session:
        yield BotApi(
            session, token, (api_url or TELEGRAM_API).rstrip("/"), sink, calls or CallLog(), test_server
        )
