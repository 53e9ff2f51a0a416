"""What a preflight finds: each thing that it checked, and the chats that it saw."""

import time
from contextlib import suppress
from dataclasses import dataclass, field
from enum import StrEnum

from harness.errors import Blocked

_NOTICEABLE_SKEW = 5
# MTProto drops a message that is dated further ahead than this.
_HARMFUL_SKEW = 30


class Subject(StrEnum):
    CONNECTION = "connection"
    SESSION = "session"
    BOT_TOKEN = "bot_token"
    SENDER_TOKEN = "sender_token"
    DISTINCT_BOTS = "distinct_bots"
    TARGET = "target"
    BOT_MEMBERSHIP = "bot_membership"
    SENDER_MEMBERSHIP = "sender_membership"
    BOT_PERMISSIONS = "bot_permissions"
    SENDER_PERMISSIONS = "sender_permissions"
    BOT_CONTENT_INTENT = "bot_content_intent"
    SENDER_CONTENT_INTENT = "sender_content_intent"
    PRIVACY_MODE = "privacy_mode"
    SENDER_PRIVACY_MODE = "sender_privacy_mode"
    BOT_TO_BOT = "bot_to_bot"
    FORUM = "forum"
    TOPICS = "topics"
    CLOCK = "clock"


class Status(StrEnum):
    PASS = "pass"
    WARN = "warn"
    BLOCKED = "blocked"
    FAIL = "fail"


@dataclass(frozen=True, slots=True)
class Finding:
    subject: Subject
    status: Status
    detail: str
    fix: str = ""


@dataclass(frozen=True, slots=True)
class Chat:
    kind: str
    id: int
    name: str
    parent: int | None = None


@dataclass(slots=True)
class Survey:
    findings: list[Finding] = field(default_factory=list)
    chats: list[Chat] = field(default_factory=list)

    @property
    def failed(self) -> bool:
        return any(finding.status is Status.FAIL for finding in self.findings)

    def ok(self, subject: Subject, detail: str) -> None:
        self.findings.append(Finding(subject, Status.PASS, detail))

    def warn(self, subject: Subject, detail: str, fix: str) -> None:
        self.findings.append(Finding(subject, Status.WARN, detail, fix))

    def fail(self, subject: Subject, detail: str, fix: str) -> None:
        self.findings.append(Finding(subject, Status.FAIL, detail, fix))

    async def ask_time(self, url: str) -> None:
        """Judge the clock by the Date header of an address that needs no credential."""
        from email.utils import parsedate_to_datetime

        from harness.channels import calls, web

        async with web.open_session() as session:
            with suppress(Blocked, ValueError):
                answer = await calls.persist(lambda: web.exchange(session, "GET", url), "GET", calls.ignore)
                self.clock(parsedate_to_datetime(answer.headers.get("Date", "")).timestamp() - time.time())
                return
        self.warn(Subject.CLOCK, "The server did not tell its time.", "Check that network time is on.")

    def clock(self, server_ahead: float) -> None:
        skew = abs(server_ahead)
        if skew < _NOTICEABLE_SKEW:
            self.ok(Subject.CLOCK, "This machine's clock agrees with the server's.")
            return
        side = "behind" if server_ahead > 0 else "ahead of"
        (self.fail if skew >= _HARMFUL_SKEW else self.warn)(
            Subject.CLOCK,
            f"Clock skew: this machine is {skew:.0f} s {side} the server, so proofs would be misdated.",
            "Turn on network time; on Linux, `sudo timedatectl set-ntp true`.",
        )
