"""The test bots' own safety net: should the preload ever break, nothing leaves this machine."""

import os
import sys


def _loopback_only(event, args):
    if event in ("socket.getaddrinfo", "socket.gethostbyname"):
        host = args[0]
    elif event == "socket.connect" and isinstance(args[1], tuple):
        host = args[1][0]
    else:
        return
    if host not in (None, "127.0.0.1", b"127.0.0.1", "localhost", "::1"):
        os.write(2, f"SAFETY NET: stopped a dial to {host}\n".encode())
        os._exit(97)


sys.addaudithook(_loopback_only)
