"""What a bot that runs in a copy of the project may reach and write. `limits.cjs` has the same rules.

On Linux the kernel enforces them too. Here a refusal has the host's name or the file's path.
"""

from __future__ import annotations

import errno
import os
import sys

from .routes import report

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

limits: dict[str, Any] = {}
"""Empty unless the bot runs in a copy."""

_WRITING = os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC | os.O_APPEND
# The audit events that change a file, each with the places of its paths among the arguments.
_CHANGES_CONTENT = {"os.truncate": (0,), "os.chmod": (0,), "os.chown": (0,), "os.utime": (0,)}
_CHANGES_NAME = {
    "os.remove": (0,),
    "os.rmdir": (0,),
    "os.mkdir": (0,),
    "os.rename": (0, 1),
    "os.link": (0, 1),
    "os.symlink": (1,),
    "shutil.rmtree": (0,),
}


def apply_limits() -> None:
    if not os.environ.get("HARNESS_LIMITS"):
        return
    import json

    limits.update(json.loads(os.environ["HARNESS_LIMITS"]))
    # A project that is installed in place would be imported from the real folder, and write there.
    real, copy = limits["project"]
    for at, entry in enumerate(sys.path):
        if _is_below(entry, real) and "site-packages" not in entry:
            sys.path[at] = copy + entry[len(real) :]
    if hasattr(sys, "addaudithook"):
        sys.addaudithook(_audit)


def _is_below(path: str, folder: str) -> bool:
    return path == folder or path.startswith(folder.rstrip("/") + "/")


def _audit(event: str, arguments: tuple[Any, ...]) -> None:
    if event == "open":
        if arguments[2] & _WRITING:
            _check_write(arguments[0], follow=True)
    elif event == "sqlite3.connect":
        name = os.fsdecode(arguments[0])
        if name not in ("", ":memory:") and "mode=ro" not in name and "mode=memory" not in name:
            _check_write(
                name[len("file:") :].partition("?")[0] if name.startswith("file:") else name, follow=True
            )
    elif event in _CHANGES_CONTENT or event in _CHANGES_NAME:
        if event == "os.mkdir" and os.path.lexists(arguments[0]):
            return
        for at in _CHANGES_CONTENT.get(event) or _CHANGES_NAME[event]:
            _check_write(arguments[at], follow=event in _CHANGES_CONTENT)


def _check_write(given: Any, follow: bool) -> None:
    if isinstance(given, int):
        return
    folder, name = os.path.split(os.fsdecode(given))
    if folder.startswith(("/dev", "/proc/self")):
        return
    path = (
        os.path.realpath(os.path.join(folder, name))
        if follow
        else os.path.join(os.path.realpath(folder), name)
    )
    if any(_is_below(path, each) for each in limits["writable"]):
        return
    # In /tmp the bot may make files, but not change those that were there before it.
    is_old = os.path.lexists(path) and os.lstat(path).st_ctime < limits["began"]
    if limits["temporary"] and _is_below(path, limits["temporary"]) and not is_old:
        return
    if "__pycache__" not in path:
        report("write", path)
    raise PermissionError(errno.EACCES, "The sandbox keeps the bot's writes in its copy of the project", path)


def _plain(host: Any) -> str:
    name = (host.decode("latin-1") if isinstance(host, bytes) else str(host or "")).lower().strip("[].")
    local = name in ("", "localhost", "::", "::1", "0.0.0.0") or name.endswith(".localhost")
    return "localhost" if local or name.startswith(("127.", "::ffff:127.")) else name


def _is_address(host: str) -> bool:
    return ":" in host or host.replace(".", "").isdigit()


def _is_allowed(host: str, port: int | None) -> bool:
    return any(
        (host.endswith(name[1:]) if name.startswith("*.") else host == name) and (not port or port in ports)
        for name, ports in limits["hosts"]
    )


def _refuse(host: str, port: int | None) -> None:
    address = host if port in (None, 0, 80, 443) else f"{host}:{port}"
    report("host", address)
    raise ConnectionRefusedError(errno.ECONNREFUSED, f"The sandbox refused a connection to {address}")


def permit(name: str) -> None:
    """Let every process of the bot connect to this address, or to this port of its own."""
    if limits:
        os.close(os.open(os.path.join(limits["permits"], name), os.O_CREAT, 0o600))


def _is_permitted(name: str) -> bool:
    return os.path.exists(os.path.join(limits["permits"], name))


def check_look_up(host: Any, port: Any) -> bool:
    """Raises for a name that is not allowed. Returns whether its addresses are to be permitted."""
    name = _plain(host)
    if not limits or name == "localhost" or _is_address(name):
        return False
    number = int(port) if str(port).isdigit() else None
    if _is_allowed(name, number):
        return True
    if name != os.uname().nodename.lower():
        _refuse(name, number)
    return False


def check_connection(host: Any, port: int) -> None:
    name = _plain(host)
    if not limits or _is_allowed(name, port):
        return
    if name != "localhost" and not _is_address(name):
        _refuse(name, port)
    if limits["guarded"]:
        return
    if name == "localhost":
        allowed = port in limits["ports"] or _is_permitted(f"port-{port}")
    else:
        allowed = _is_permitted(name) and any(port in ports for _, ports in limits["hosts"])
    if not allowed:
        _refuse(name, port)


def check_unix_socket(given: Any) -> None:
    if not limits or limits["guarded"]:
        return
    path = os.fsdecode(given).replace("\0", "@")
    path = path if path.startswith("@") else os.path.realpath(path)
    allowed = [
        *limits["writable"],
        *(os.path.realpath(name) for name, _ in limits["hosts"] if name[0] == "/"),
    ]
    if not any(_is_below(path, each) for each in allowed):
        _refuse(path, None)
