"""Run by root: becomes the user `nobody` and runs a command. Usage: become_user.py PATH:PATH COMMAND...

The interpreters and the checkout may be in a folder that only root can enter, such as /root. In a mount
namespace of its own, this covers that folder with an empty one which shows only the given paths.
"""

import os
import pwd
import stat
import subprocess
import sys
from pathlib import Path


def closed_folder_above(path):
    return next((each for each in reversed(path.parents) if not each.stat().st_mode & stat.S_IXOTH), None)


def show(paths):
    handles = {path: os.open(path, os.O_PATH) for path in sorted(paths) if closed_folder_above(path)}
    for folder in set(map(closed_folder_above, handles)):
        subprocess.run(["mount", "-t", "tmpfs", "-o", "mode=755", "tmpfs", folder], check=True)
    for path, handle in handles.items():
        path.mkdir(parents=True, exist_ok=True)
        bind = ["mount", "--no-canonicalize", "--bind", f"/proc/self/fd/{handle}", path]
        subprocess.run(bind, pass_fds=[handle], check=True)


os.umask(0o022)
show({Path(path).resolve() for path in sys.argv[1].split(os.pathsep)})
nobody = pwd.getpwnam("nobody")
os.setgroups([])
os.setgid(nobody.pw_gid)
os.setuid(nobody.pw_uid)
os.execvp(sys.argv[2], sys.argv[2:])
