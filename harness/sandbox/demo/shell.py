"""A pretended shell. It knows the few commands that the built-in checks use, and touches no real file."""

import base64
import hashlib
import re
from pathlib import PurePosixPath

import anyio


def _digest(text: str) -> str:
    return f"{hashlib.sha256(text.encode()).hexdigest()}  -"


async def run(script: str, files: dict[str, bytes]) -> tuple[bool, str]:
    """Whether the commands succeeded, and what they printed."""
    printed = []
    for command in script.split(" && "):
        if found := re.fullmatch(r"sleep (\d+(?:\.\d+)?)", command):
            await anyio.sleep(float(found[1]))
        elif found := re.fullmatch(r"printf (\S+) \| sha256sum", command):
            printed.append(_digest(found[1]))
        elif found := re.fullmatch(r"echo (\S+) \| cat - (\S+) 2>/dev/null \| sha256sum", command):
            printed.append(_digest(f"{found[1]}\n{files.get(found[2], b'').decode()}"))
        elif found := re.fullmatch(r"mkdir -p (\S+)", command):
            files[found[1]] = b""
        elif found := re.fullmatch(r"mktemp (\S+)XXXXXX", command):
            printed.append(f"{found[1]}{len(files):06}")
            files[printed[-1]] = b""
        elif found := re.fullmatch(r"ls (\S+) \| cut -d\. -f1 \| sha256sum", command):
            inside = sorted(PurePosixPath(path).stem for path in files if path.startswith(f"{found[1]}/"))
            printed.append(_digest("".join(f"{name}\n" for name in inside)))
        elif found := re.fullmatch(r"printf 'FINISH%s' '(.*)'", command):
            printed.append(f"FINISH{found[1]}")
        elif found := re.fullmatch(r"seq (\d{1,7}) (\d{1,7})", command):
            printed += map(str, range(int(found[1]), int(found[2]) + 1))
        elif (found := re.fullmatch(r"realpath (\S+)", command)) and found[1] in files:
            printed.append(str(PurePosixPath("/pretended", found[1])))
            files[printed[-1]] = files[found[1]]
        elif found := re.fullmatch(r"echo (\S+) >> (\S+)", command):
            files[found[2]] = files.get(found[2], b"") + f"{found[1]}\n".encode()
        elif found := re.fullmatch(r"echo ((?:[A-Za-z0-9+/=]{4})+) \| base64 -d > (\S+)", command):
            files[found[2]] = base64.b64decode(found[1])
        elif found := re.fullmatch(r"echo (.*) > (\S+)", command):
            files[found[2]] = f"{found[1]}\n".encode()
        elif (found := re.fullmatch(r"cat (\S+)", command)) and found[1] in files:
            printed.append(files[found[1]].decode(errors="replace").removesuffix("\n"))
        elif found := re.fullmatch(r"echo (.*)", command):
            printed.append(found[1])
        elif found := re.fullmatch(r"ls (\S+)", command):
            return False, "\n".join([*printed, f"ls: cannot access '{found[1]}': No such file or directory"])
        elif not command.startswith("rm "):
            return False, "\n".join([*printed, f"sh: {command.partition(' ')[0]}: not found"])
    return True, "\n".join(printed)
