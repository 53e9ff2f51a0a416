"""A Telegram bot that stays up and stops polling after a network error, unless it has `--retry`."""

import json
import os
import sys
import time
import traceback
from urllib.request import Request, urlopen

API = f"{os.environ['TELEGRAM_API_URL']}/bot{os.environ['TELEGRAM_BOT_TOKEN']}"
RETRIES = "--retry" in sys.argv


def call(method, **params):
    request = Request(f"{API}/{method}", json.dumps(params).encode(), {"Content-Type": "application/json"})
    with urlopen(request, timeout=1.5 if RETRIES else None) as response:
        return json.load(response)["result"]


offset = 0
while True:
    try:
        for update in call("getUpdates", offset=offset, timeout=1 if RETRIES else 50):
            offset, message = update["update_id"] + 1, update["message"]
            answer = f"pong {message['text'].split()[-1]}"
            call(
                "sendMessage",
                chat_id=message["chat"]["id"],
                text=answer,
                reply_to_message_id=message["message_id"],
            )
    except OSError:
        traceback.print_exc()
        if "--exit" in sys.argv and "502" not in traceback.format_exc():
            sys.exit(1)
        time.sleep(0.1 if RETRIES else 3600)
