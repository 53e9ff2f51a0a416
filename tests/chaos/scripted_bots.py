"""Bots that act on a server's own state. No fault reaches them, and what they did is known exactly."""

import re
import time
from collections.abc import Callable
from contextlib import asynccontextmanager, contextmanager
from dataclasses import dataclass, field, replace
from types import SimpleNamespace

import aiohttp
import anyio
from anyio.from_thread import start_blocking_portal

from harness.core.values import Platform
from harness.sandbox.base import Switches
from harness.sandbox.control import serve_control
from harness.sandbox.discord import model as discord
from harness.sandbox.discord import posting
from harness.sandbox.discord.bits import MessageType
from harness.sandbox.host import open_sandbox
from harness.sandbox.telegram import model as telegram

_PROMPT = re.compile(r"play (?P<part>\w+) (?P<nonce>\w{10})")
_POLL = {
    "id": "1",
    "question": "OK?",
    "options": [{"persistent_id": word, "text": word, "voter_count": 0} for word in ("Go", "Stay")],
    "total_voter_count": 0,
    "type": "regular",
    **dict.fromkeys(("is_closed", "is_anonymous", "allows_multiple_answers", "members_only"), False),
    "allows_revoting": True,
}
_OFFERS = {
    "button": {"markup": {"inline_keyboard": [[{"text": "Go", "callback_data": "go"}]]}},
    "poll": {"text": "", "detail": telegram.Detail("poll", _POLL)},
}


class OnTelegram:
    def __init__(self, server, hear):
        self.world = world = server.world

        def listen(event):
            if isinstance(event, telegram.Posted) and event.post.author is not world.bot:
                text = "" if event.post.via else event.post.content.text
                hear(event.post, text, (event.post.chat, event.post.topic))
            elif isinstance(event, telegram.Pressed):
                event.answer = {}
                event.answered.set()
                hear(None, "", (event.post.chat, event.post.topic))
            elif isinstance(event, telegram.Told) and event.kind == "poll_answer":
                hear(None, "", (event.chat, event.topic))
            elif isinstance(event, telegram.Told) and event.kind == "inline_query":
                query = world.queries[int(event.body["id"])]
                loud = telegram.Content(event.body["query"].upper())
                query.answer = telegram.InlineAnswer(
                    [telegram.InlineResult("1", "article", "Loud", "", loud)], ""
                )
                query.over.set()

        world.listeners.append(listen)

    def post(self, prompt, text, *, reply, file, astray, offer=None):
        world, chat, topic = self.world, prompt.chat, prompt.topic
        if astray:
            chat, topic = world.group, None if topic else world.group.topics[35]
        content = telegram.Content(text, file=file and telegram.File("document", file, "a.txt", "text/plain"))
        content = replace(content, **_OFFERS.get(offer, {}))
        return world.post(world.bot, chat, content, topic=topic, reply_to=prompt if reply else None)

    def edit(self, post, text):
        self.world.edit(self.world.bot, post, telegram.Content(text))

    def delete(self, post):
        self.world.delete(self.world.bot, post.chat, [post])


class OnDiscord:
    def __init__(self, server, hear):
        self.world, self.hub = server.world, server._hub
        publish = self.hub.publish

        def listen(name, intent, channel, *args, **options):
            publish(name, intent, channel, *args, **options)
            if name == "MESSAGE_CREATE":
                message = channel.messages[channel.last_message]
                if message.author is not self.world.bot and not message.body.content.startswith("Release"):
                    hear(message, message.body.content, channel)

        self.hub.publish = listen

    def post(self, prompt, text, *, reply, file, astray):
        world, channel = self.world, prompt.channel
        if astray:
            channel = world.general if channel.thread else world.channels[world.threads[0]]
        files = file and (discord.Attachment(world.new_id(), channel.id, "a.txt", file, "text/plain", {}),)
        body = discord.Body(text, attachments=files or ())
        message = discord.Message(world.new_id(), channel, world.bot, body)
        if reply:
            message.type, message.reference = MessageType.REPLY, prompt
        return posting.post(self.hub, message)

    def edit(self, message, text):
        message.body = discord.Body(text)
        message.edited = max(self.world.now(), (message.edited or 0) + 1e-5)
        posting.announce(self.hub, "MESSAGE_UPDATE", message)

    def delete(self, message):
        posting.delete(self.hub, message)


@dataclass
class Act:
    """The bot's answer to one prompt."""

    hands: OnTelegram | OnDiscord
    prompt: object
    nonce: str
    before_change: Callable[[], None]
    text: str
    model_url: str
    followed: anyio.Event | None = None
    heard: float = field(default_factory=time.monotonic)
    moves: list[float] = field(default_factory=list)
    finished: bool = False

    @property
    def ok(self):
        return f"OK {self.nonce}"

    async def say(self, text, after=0.0, *, reply=True, file=None, astray=False, **more):
        await self._wait(after)
        return self.hands.post(
            self.prompt, text, reply=reply and not astray, file=file, astray=astray, **more
        )

    async def edit(self, message, text, after=0.05):
        await self._wait(after)
        self.before_change()
        self.hands.edit(message, text)

    async def delete(self, message, after=0.05):
        await self._wait(after)
        self.before_change()
        self.hands.delete(message)

    async def work(self, seconds):
        """Unlike a pause, it makes no progress while the process is frozen."""
        while seconds > 0:
            began = time.monotonic()
            await anyio.sleep(0.05)
            seconds -= min(time.monotonic() - began, 0.05)

    async def next(self):
        """Until the user's next message in this lane."""
        self.followed = anyio.Event()
        await self.followed.wait()

    async def ask(self, system="Be brief."):
        """The scripted model's answer to the prompt, or None if it failed."""
        messages = [{"role": "system", "content": system}, {"role": "user", "content": self.text}]
        call = {"model": "any", "messages": messages}
        async with aiohttp.request("POST", f"{self.model_url}/v1/chat/completions", json=call) as response:
            return (await response.json())["choices"][0]["message"] if response.ok else None

    async def _wait(self, seconds):
        if seconds:
            await anyio.sleep(seconds)
        self.moves.append(time.monotonic())


class ScriptedBot:
    """Plays the part that each prompt names."""

    def __init__(self, server, parts, tasks, model_url=""):
        self.hands = (OnTelegram if server.platform == "telegram" else OnDiscord)(server, self._hear)
        self.prompts: list[str] = []
        self.acts: dict[str, list[Act]] = {}
        self.before_change = lambda: None
        self._parts, self._tasks, self._model_url, self._latest = parts, tasks, model_url, {}

    def _hear(self, prompt, text, lane):
        named, latest = _PROMPT.search(text), self._latest.get(lane)
        if text or latest:
            self.prompts.append(text or f"something wordless after {latest.nonce}")
        if not named and latest and latest.followed:
            latest.followed.set()
            return
        if not text:
            return
        nonce = named["nonce"] if named else ""
        act = Act(self.hands, prompt, nonce, lambda: self.before_change(), text, self._model_url)
        self._latest[lane] = act
        self.acts.setdefault(act.nonce, []).append(act)
        self._tasks.start_soon(self._play, named and self._parts[named["part"]], act)

    async def _play(self, part, act):
        # What names no part is a control prompt.
        await (part.script(act) if part else act.say("here"))
        act.finished = True


@asynccontextmanager
async def _serve(folder, parts):
    switches = Switches(faults_for="sender")
    async with (
        open_sandbox(Platform, bot=None, switches=switches, cwd=folder) as sandbox,
        serve_control(sandbox, folder),
        anyio.create_task_group() as tasks,
    ):
        bots = {platform: ScriptedBot(server, parts, tasks) for platform, server in sandbox.servers.items()}
        for server in sandbox.servers.values():
            server.bot_listening = anyio.lowlevel.checkpoint
        yield SimpleNamespace(switches=switches, bots=bots, **sandbox.servers)
        tasks.cancel_scope.cancel()


@contextmanager
def serving(folder, parts):
    """What `harness sandbox` serves in the folder, with puppets, from a thread of this process."""
    with (
        start_blocking_portal() as portal,
        portal.wrap_async_context_manager(_serve(folder, parts)) as sandbox,
    ):
        yield sandbox
