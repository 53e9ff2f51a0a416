"""`enter PID FOLDER COMMAND…` runs a command in the namespaces of a process."""

import os
import sys

from . import linux


def main(arguments: list[str]) -> None:
    pid, folder, *argv = arguments
    try:
        # All are opened first, because entering the mounts changes what /proc shows.
        handles = [
            os.open(f"/proc/{pid}/ns/{kind}", os.O_RDONLY) for kind in ("user", "ipc", "net", "pid", "mnt")
        ]
        for handle in handles:
            linux.call("setns", handle, 0)
        os.chdir(folder)
        # Only a child is a member of the new process namespace.
        child = os.fork()
    except OSError as error:
        sys.exit(f"The sandbox could not enter the bot's namespaces: {error}")
    if child:
        linux.wait_and_exit(child)
    linux.become(argv)
