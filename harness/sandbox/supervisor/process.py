"""One run of a bot's command: its output, its exit, and its end."""

import contextlib
import os
import re
import signal
import socket
import subprocess
import sys
from collections.abc import Callable, Mapping, Sequence

import anyio

from harness.redact import scrub
from harness.sandbox.isolation.enclosure import Launch
from harness.sandbox.supervisor import keeper
from harness.sandbox.supervisor.traces import Traces

_KEPT_BYTES = 64 * 1024
_SHOWN_LINES, _SHOWN_WIDTH = 20, 400
_STOP_LIMIT = keeper.GENTLE_GRACE + 5
_TERMINAL_CODES = re.compile(r"\x1b\[[0-?]*[ -/]*[@-~]|[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def _readable(line: bytes, width: int = _SHOWN_WIDTH) -> str:
    # Masked before it is cut, so that a cut never leaves half of a secret.
    text = scrub(_TERMINAL_CODES.sub("", line.decode(errors="replace"))).rstrip()
    return text if len(text) <= width else text[:width] + "…"


class BotProcess:
    """Starts when made. Its owner must run `attend` in a task."""

    def __init__(
        self,
        argv: Sequence[str],
        env: Mapping[str, str],
        launch: Launch,
        *,
        saves_for_real: bool,
        on_trace: Callable[[str], None],
        on_line: Callable[[str], None] | None = None,
    ) -> None:
        """A bot that `saves_for_real` is given time to stop, however the run ends."""
        self._line, theirs = socket.socketpair()
        self._pipe, output = os.pipe()
        try:
            # Not asyncio's subprocess, which kills the keeper when its loop closes, and so spares the bot.
            self._keeper = subprocess.Popen(
                [*launch.prefix, sys.executable, "-I", "-S", keeper.__file__, *argv],
                stdin=theirs.fileno(),
                stdout=output,
                stderr=output,
                env=env,
                cwd=launch.folder,
                start_new_session=True,
            )
        except OSError:
            self._line.close()
            os.close(self._pipe)
            raise
        finally:
            theirs.close()
            os.close(output)
        os.set_blocking(self._pipe, False)
        self._on_trace, self._traces = on_trace, Traces()
        self._on_line = on_line
        self._tail = bytearray()
        self._unfinished = b""
        self.exited = anyio.Event()
        self.exit_code: int | None = None
        if saves_for_real:
            self._allow_time_to_stop()

    def output(self) -> str:
        """The end of what it printed, safe to show."""
        lines = bytes(self._tail).splitlines()
        if len(self._tail) == _KEPT_BYTES:
            # The first line has lost its start, which may have been the start of a secret.
            lines[0] = "…".encode() + lines[0][1024:]
        return "\n".join(map(_readable, [line for line in lines if line.strip()][-_SHOWN_LINES:]))

    def _allow_time_to_stop(self) -> None:
        with contextlib.suppress(OSError):
            self._line.send(keeper.GENTLY)

    async def attend(self) -> None:
        """Drain the output until the bot has ended. If cancelled, end it first."""
        try:
            async with anyio.create_task_group() as tasks:
                draining = anyio.CancelScope(shield=True)
                tasks.start_soon(self._drain, draining)
                try:
                    await anyio.wait_readable(self._line)
                finally:
                    self._hang_up()
                    with anyio.move_on_after(_STOP_LIMIT, shield=True):
                        await anyio.wait_readable(self._line)
                    draining.cancel()
        finally:
            self._finish()

    async def stop(self, *, gently: bool) -> None:
        if gently:
            self._allow_time_to_stop()
        self._hang_up()
        await self.exited.wait()

    def _hang_up(self) -> None:
        with contextlib.suppress(OSError):
            self._line.shutdown(socket.SHUT_WR)

    async def _drain(self, scope: anyio.CancelScope) -> None:
        with scope:
            while True:
                await anyio.wait_readable(self._pipe)
                if not self._read():
                    return

    def _read(self) -> bool:
        try:
            chunk = os.read(self._pipe, _KEPT_BYTES)
        except BlockingIOError:
            return True
        self._tail += chunk
        del self._tail[:-_KEPT_BYTES]
        lines, newline, rest = (self._unfinished + chunk).rpartition(b"\n")
        self._unfinished = rest[:_KEPT_BYTES]
        for line in lines.split(b"\n") if newline else ():
            if trace := self._traces.add(line):
                self._on_trace("\n".join(map(_readable, trace)))
            if self._on_line:
                self._on_line(_readable(line, _KEPT_BYTES))
        return bool(chunk)

    def _finish(self) -> None:
        self._hang_up()
        with contextlib.suppress(OSError):
            # This blocks only after a second Ctrl-C has cut the wait in `attend` short.
            self._line.settimeout(_STOP_LIMIT)
            self._line.recv(4096)
        # For a keeper that was itself killed. It is not yet reaped, so its id is still its own.
        with contextlib.suppress(OSError):
            os.killpg(self._keeper.pid, signal.SIGKILL)
        self.exit_code = self._keeper.wait()
        self._read()
        os.close(self._pipe)
        self._line.close()
        self.exited.set()
