"""What a preflight finds: each thing that it checked, and the chats that it saw."""

from dataclasses import dataclass, field
from enum import StrEnum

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
class PreflightResult:
    subject: Subject
    status: Status
    detail: str
    fix: str = ""


@dataclass(frozen=True, slots=True)
class ListedChat:
    kind: str
    id: int
    name: str
    parent: int | None = None


@dataclass(slots=True)
class Survey:
    findings: list[PreflightResult] = field(default_factory=list)
    chats: list[ListedChat] = field(default_factory=list)

    @property
    def failed(self) -> bool:
        return any(finding.status is Status.FAIL for finding in self.findings)

    def ok(self, subject: Subject, detail: str) -> None:
        self.findings.append(PreflightResult(subject, Status.PASS, detail))

    def warn(self, subject: Subject, detail: str, fix: str) -> None:
        self.findings.append(PreflightResult(subject, Status.WARN, detail, fix))

    def fail(self, subject: Subject, detail: str, fix: str) -> None:
        self.findings.append(PreflightResult(subject, Status.FAIL, detail, fix))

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
