"""A Telegram bot with no library, so that it starts at once. Each prompt's first word names a habit.

Its answers are no replies and hold no nonce, so only their chat and their timing tie them to a prompt.
"""

import json
import os
import sys
import threading
import time
import traceback
import urllib.error
import urllib.request

API = f"{os.environ['TELEGRAM_API_URL']}/bot{os.environ['TELEGRAM_BOT_TOKEN']}"
asked_for_a_name = set()


def call(method, **values):
    headers = {"Content-Type": "application/json"}
    request = urllib.request.Request(f"{API}/{method}", json.dumps(values).encode(), headers)
    try:
        with urllib.request.urlopen(request) as response:
            return json.load(response)["result"]
    except urllib.error.HTTPError:
        return None


def log_an_error(words):
    try:
        raise RuntimeError(words)
    except RuntimeError:
        sys.stderr.write(traceback.format_exc())


def handle(message):
    chat = message["chat"]["id"]
    habit = next(word for word in message["text"].split() if not word.startswith("@"))

    def say(text, **more):
        return call(
            "sendMessage", chat_id=chat, message_thread_id=message.get("message_thread_id"), text=text, **more
        )

    if chat in asked_for_a_name:
        asked_for_a_name.discard(chat)
        say("That is an odd name")
    elif habit == "ping":
        say("pong")
    elif habit == "slow":
        time.sleep(0.6)
        say("pong")
    elif habit == "save":
        say("Saved")
        log_an_error("no such table")
    elif habit == "later":
        say("Saved")
        time.sleep(0.7)
        log_an_error("too late")
    elif habit in ("lose", "retry"):
        say("Saved")
        if not say("two *notes", parse_mode="Markdown") and habit == "retry":
            say("two notes")
    elif habit == "long":
        say("Saved")
        say("x" * 5000)
    elif habit == "job":
        say("Started")
        time.sleep(1)
        say("Done")
    elif habit == "register":
        asked_for_a_name.add(chat)
        say("Your name?")
    elif habit == "news":
        say(
            "Welcome"
            if call("getChatMember", chat_id="@our_news", user_id=chat)
            else "Join the channel first"
        )
    elif habit == "menu":
        say("Pick", reply_markup={"inline_keyboard": [[{"text": "Go", "callback_data": "go"}]]})


def main():
    call("setMyCommands", commands=[{"command": "roll", "description": "Roll a die"}])
    if "--raise-soon" in sys.argv:
        threading.Timer(0.8, log_an_error, ["no cache yet"]).start()
    offset = 0
    while True:
        for update in call("getUpdates", offset=offset, timeout=10) or ():
            offset = update["update_id"] + 1
            if "message" in update:
                threading.Thread(target=handle, args=[update["message"]], daemon=True).start()
            elif press := update.get("callback_query"):
                call("sendMessage", chat_id=press["message"]["chat"]["id"], text="Gone")


main()
