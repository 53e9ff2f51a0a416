"""What a bot tried that its isolation or its preload did not let it do."""

import json
import os
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path

import anyio


class TroubleKind(StrEnum):
    """The preloads write these values too."""

    HOST = "host"
    """The subject is what `allow_hosts` lacks."""
    NOT_REDIRECTED = "not_redirected"
    """The subject is a host of the real platform, in a connection that cannot be led to the sandbox."""
    OTHER_PLATFORM = "other_platform"
    """The subject is a platform that this copy of the bot is not served."""
    UNTRUSTED = "untrusted"
    """The subject is a host whose certificate the bot turned down."""
    NO_PRELOAD = "no_preload"
    """The subject is a program that looked a host up without a preload, where there are no namespaces."""
    WRITE = "write"
    """The subject is a path outside the copy of the project."""


@dataclass(frozen=True, slots=True)
class Trouble:
    kind: TroubleKind
    subject: str

    @property
    def cause(self) -> str:
        return _WORDS[self.kind][0].format(self.subject, title=self.subject.title())

    @property
    def fix(self) -> str:
        return _WORDS[self.kind][1].format(
            self.subject, title=self.subject.title(), quoted=json.dumps(self.subject)
        )


TURN_NAMESPACES_ON = (
    "Turn on unprivileged user namespaces: on Ubuntu 24.04 run "
    "`sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0`, and in Docker add `--privileged`."
)
_WORDS = {
    TroubleKind.HOST: (
        "The sandbox refused the bot's connection to {0}.",
        "To let the bot reach it for real, add this under [sandbox] in harness.toml: "
        "allow_hosts = [{quoted}]",
    ),
    TroubleKind.NOT_REDIRECTED: (
        "The sandbox kept the bot from the real {0}, and cannot redirect that connection.",
        "The sandbox serves Telegram's Bot API and Discord's API and gateway, but no bot that signs in over "
        "MTProto. Have the bot take its address from TELEGRAM_API_URL or DISCORD_API_URL.",
    ),
    TroubleKind.OTHER_PLATFORM: (
        "The bot tried to reach {title}, but this copy of it was started for the other platform.",
        "If the bot is for {title} only, add `--platform {0}`. If it needs both at once, add --one-bot.",
    ),
    TroubleKind.UNTRUSTED: (
        "The bot rejected the sandbox's certificate for {0}. "
        "It trusts only root certificates that are compiled in or pinned.",
        "Have it trust the system's roots or the file in SSL_CERT_FILE (in Rust, the native-roots feature), "
        "or take its address from TELEGRAM_API_URL or DISCORD_API_URL.",
    ),
    TroubleKind.NO_PRELOAD: (
        "The sandbox refused a look-up of a host by `{0}`. "
        "Without namespaces, only Python and Node are redirected.",
        f"{TURN_NAMESPACES_ON} Or have the bot take its address from TELEGRAM_API_URL or DISCORD_API_URL.",
    ),
    TroubleKind.WRITE: (
        "The sandbox refused the bot's write to {0}, which is outside its copy of the project.",
        "Have the bot use a path from the project's folder, from HOME or from HARNESS_BOT_DIR. "
        "To let it change the real file, name the folder in keep_writes under [sandbox].",
    ),
}


@asynccontextmanager
async def hear_preloads(path: Path, report: Callable[[Trouble], None]) -> AsyncIterator[Callable[[], None]]:
    """Make a pipe to which the preloads write each trouble as JSON. Yields a way to read it at once."""
    os.mkfifo(path, 0o600)
    # Opened for writing too, so that it never reads as ended.
    pipe = os.open(path, os.O_RDWR | os.O_NONBLOCK)

    def read() -> None:
        with suppress(BlockingIOError):
            for line in os.read(pipe, 2**16).splitlines():
                with suppress(ValueError, TypeError):
                    kind, subject = json.loads(line)
                    report(Trouble(TroubleKind(kind), str(subject)))

    async def keep_reading() -> None:
        while True:
            await anyio.wait_readable(pipe)
            read()

    try:
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(keep_reading)
            yield read
            tasks.cancel_scope.cancel()
    finally:
        os.close(pipe)
