"""Runs `cases.py` as a user who is not root, with namespaces and without.

The only network is loopback. It is given a second address and a name, to stand for a host on the internet.
"""

import fcntl
import socket
import struct
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from tests.agents.user import new_user
from tests.isolation.support import SHOP, SHOP_ADDRESS

SET_ADDRESS, SET_MASK = 0x8916, 0x891C


def add_outside_host(folder):
    assert [name for _, name in socket.if_nameindex()] == ["lo"], "Run this with `scripts/test isolation`."
    with socket.socket() as handle:
        for request, value in ((SET_ADDRESS, SHOP_ADDRESS), (SET_MASK, "255.255.255.255")):
            packed = struct.pack("16sH2x4s16x", b"lo:shop", socket.AF_INET, socket.inet_aton(value))
            fcntl.ioctl(handle, request, packed)
    hosts = folder / "hosts"
    hosts.write_text(f"127.0.0.1 localhost\n{SHOP_ADDRESS} {SHOP}\n")
    subprocess.run(["mount", "--bind", hosts, "/etc/hosts"], check=True)


def run_cases(user, mode):
    cases = Path(__file__).with_name("cases.py")
    options = ["-q", "-rfE", "-p", "no:cacheprovider", "--timeout=120", f"--basetemp={user.folder}/tests"]
    pytest = [sys.executable, "-m", "pytest", *options, str(cases), *sys.argv[1:]]
    return user.run("env", f"ISOLATION={mode}", *pytest, mode=mode)


def main():
    programs = Path(sys.executable).parent
    with new_user(programs) as first, new_user(programs) as second, ThreadPoolExecutor() as pool:
        add_outside_host(first.folder)
        runs = list(pool.map(run_cases, (first, second), ("namespaces", "fallback")))
    for done in runs:
        print(done.out)
    sys.exit(max(done.code for done in runs))


if __name__ == "__main__":
    main()
