"""Python runs this at start-up when its folder is on PYTHONPATH. Any Python can parse it."""

import os
import sys

try:
    __import__("harness_preload.start").start.redirect()
except Exception as error:
    # Left to itself, Python would print the error and then run the bot with no redirect.
    sys.stderr.write(
        "harness sandbox: cannot redirect a Python before 3.7, or this one: " + repr(error) + "\n"
    )
    sys.stderr.flush()
    os._exit(2)

sys.modules["harness_preload.start"].run_users_sitecustomize()
