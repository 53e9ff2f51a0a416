"""Discord's REST API.

discord.py's own HTTP client does not fit: its address is process-wide, it sleeps through rate limits
unseen, and it repeats calls that must happen only once.
"""

import json
import re
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass
from typing import Any

import aiohttp
import anyio

from harness.core.chat_events import Sink
from harness.core.reasons import Reason
from harness.core.values import Lane
from harness.drivers import web
from harness.drivers.addresses import DISCORD_API, check_override
from harness.drivers.base import Upload
from harness.drivers.call_log import CallLog
from harness.drivers.calls import TIMEOUTS, CallRefused, Limited, ignore, persist, throttle, upload_time
from harness.drivers.pacing import Pacer, Rate
from harness.drivers.watching import Recent
from harness.errors import Blocked
from harness.redact import Secret

UNKNOWN_CHANNEL = 10003
UNKNOWN_MESSAGE = 10008

_CLOUDFLARE = 40333
_GLOBAL_RATE = Rate("all", 50, 1)
_BY_STATUS = {401: Reason.AUTH_FAILED, 403: Reason.MISSING_PERMISSION}
_BY_CODE = {50007: Reason.DISCORD_DM_SETUP_REFUSED, 50278: Reason.DISCORD_DM_SETUP_REFUSED}


@dataclass(slots=True)
class _Bucket:
    remaining: float
    resets: float


class Rest:
    def __init__(
        self, session: aiohttp.ClientSession, token: Secret, url: str, sink: Sink, paced: bool, calls: CallLog
    ) -> None:
        self.calls = calls
        self.session = session
        """Carries no credential of its own, so it also serves downloads and the gateway."""
        self.token = token
        self.url = url
        self._sink = sink
        self._pacer = Pacer() if paced else None
        self._buckets: Recent[str, _Bucket] = Recent()
        self._everything_resets = 0.0
        self._revoked: CallRefused | None = None

    async def get(self, path: str, **params: str | int) -> Any:
        return await self.request("GET", path, params=params)

    async def request(
        self,
        method: str,
        path: str,
        body: web.Json | None = None,
        *,
        params: dict[str, str | int] | None = None,
        files: Sequence[Upload] = (),
        lane: Lane | None = None,
        repeatable: bool = True,
    ) -> Any:
        what = f"{method} {path} on Discord"
        route = _route(method, path)
        uploads = {f"files[{index}]": file for index, file in enumerate(files)}

        async def attempt() -> Any:
            # Too many answers of 401 or 429 get the machine's address banned, so neither is provoked.
            if self._revoked:
                raise self._revoked.with_traceback(None)
            await self._take_turn(route, what, lane)
            answer = await web.exchange(
                self.session,
                method,
                self.url + path,
                noting=self.calls.call(f"{method} {_anonymous(path)}"),
                extra=upload_time(sum(len(file.content) for file in files)),
                headers={"Authorization": f"Bot {self.token.reveal()}"},
                params=params,
                json=None if files else body,
                data=web.form({"payload_json": json.dumps(body)}, uploads) if files else None,
            )
            return self._read(answer, route, what)

        return await persist(attempt, what, self._sink, lane, repeatable=repeatable)

    def spacing(self, path: str) -> float:
        """The pause between readings of the path that leaves one of each allowance for others."""
        bucket = self._buckets.get(_route("GET", path))
        return (bucket.resets - anyio.current_time()) / max(bucket.remaining, 1) if bucket else 0

    async def _take_turn(self, route: str, what: str, lane: Lane | None) -> None:
        while True:
            bucket = self._buckets.get(route)
            resets = bucket.resets if bucket and bucket.remaining < 1 else 0
            wait = max(resets, self._everything_resets) - anyio.current_time()
            if wait <= 0:
                break
            if wait > TIMEOUTS.longest_wait:
                raise Blocked(Reason.RATE_LIMITED, f"{what} is rate limited for {wait:.0f} s.")
            await throttle(wait, self._sink, lane)
        if bucket:
            bucket.remaining -= 1
        if self._pacer:
            await throttle(self._pacer.book([_GLOBAL_RATE], anyio.current_time()), self._sink, lane)

    def _read(self, answer: web.HttpResponse, route: str, what: str) -> Any:
        now = anyio.current_time()
        problem = answer.body if isinstance(answer.body, dict) else {}
        if answer.status == 429:
            limit = Limited(web.seconds(problem.get("retry_after"), answer.headers.get("Retry-After")))
            # Cloudflare's own limit is on the machine's address, and its answer is not in Discord's form.
            if problem.get("global", "message" not in problem):
                self._everything_resets = now + (limit.seconds or 0)
            else:
                self._buckets[route] = _Bucket(0, now + (limit.seconds or 0))
            raise limit
        # The relative header, because the absolute one is wrong when the clock is.
        resets_after = web.seconds(answer.headers.get("X-RateLimit-Reset-After"))
        remaining = web.seconds(answer.headers.get("X-RateLimit-Remaining"))
        if resets_after is not None and remaining is not None:
            self._buckets[route] = _Bucket(remaining, now + resets_after)
        if answer.status < 300:
            return answer.body
        code = problem.get("code", 0)
        if "message" not in problem or code == _CLOUDFLARE:
            raise web.intercepted(what, answer)
        reason = _BY_CODE.get(code) or _BY_STATUS.get(answer.status, Reason.PROMPT_REFUSED)
        said = " ".join([problem["message"], *_details(problem.get("errors"))])
        refusal = CallRefused(
            reason, f"{what} got HTTP {answer.status}, code {code}: {said}", answer.status, code
        )
        if answer.status == 401:
            self._revoked = refusal
        raise refusal


@asynccontextmanager
async def open_rest(
    token: Secret, api_url: str | None, sink: Sink = ignore, paced: bool = True, calls: CallLog | None = None
) -> AsyncIterator[Rest]:
    check_override(api_url)
    web.require_token(token, "Discord")
    async with web.open_session() as session:
        yield Rest(session, token, (api_url or DISCORD_API).rstrip("/"), sink, paced, calls or CallLog())


def _route(method: str, path: str) -> str:
    """Limits are kept for each route and each channel or server, whatever the ids further down."""
    parts = path.partition("/reactions/")[0].split("/")
    rest = [part for part in parts[3:] if not part.isdigit()]
    return " ".join([method, *parts[:3], *rest, str(len(path.split("/")))])


def _anonymous(path: str) -> str:
    return re.sub(r"(?<=/reactions/)[^/]+|[^/]*\d[^/]*", "*", path)


def _details(errors: object) -> list[str]:
    if not isinstance(errors, dict):
        return []
    own = [f"({error.get('message')})" for error in errors.get("_errors", ())]
    return own + [detail for nested in errors.values() for detail in _details(nested)]
