"""Other bots: each differs from the correct one in one way. `catalogue.py` says how each must be judged."""

import os
from collections.abc import Awaitable, Callable
from dataclasses import replace
from itertools import count, cycle

import anyio

from harness.sandbox.demo import shell
from harness.sandbox.demo.bot import STANDING_BUTTON, Bot, DemoAnswer, Turn
from harness.sandbox.demo.conversation import Conversation, File, Post, Style
from harness.sandbox.demo.text import cut

PAUSE = 1.5
"""Longer than the default `settle`."""
_ALLOWED = {5210048113, 5310077241, 7220061873, 1200000000000000003, 1200000000000000006}
"""The senders and the people of the sandbox."""
CURSOR = " ▌"


def _moved(turn: Turn, thread: int | None) -> Turn:
    return replace(turn, chat=turn.chat.moved(thread))


class Dead(Bot):
    def hears(self, turn: Turn) -> bool:
        return False


class Echo(Bot):
    async def respond(self, turn: Turn) -> None:
        await turn.say(turn.prompt.text, style="plain")


class Twice(Bot):
    gap = 0.0

    async def deliver(self, turn: Turn, answer: DemoAnswer) -> None:
        await super().deliver(turn, answer)
        await anyio.sleep(self.gap)
        await super().deliver(turn, answer)


class LateTwice(Twice):
    gap = PAUSE


class WrongThread(Bot):
    async def deliver(self, turn: Turn, answer: DemoAnswer) -> None:
        await super().deliver(_moved(turn, None) if turn.chat.thread else turn, answer)


class GeneralTopic(Bot):
    async def deliver(self, turn: Turn, answer: DemoAnswer) -> None:
        await super().deliver(turn if turn.chat.direct else _moved(turn, turn.chat.thread or 1), answer)


class Crossed(Bot):
    """Holds a thread's answer until another thread has one, then swaps the two."""

    held: tuple[Turn, DemoAnswer] | None = None

    async def deliver(self, turn: Turn, answer: DemoAnswer) -> None:
        if turn.chat.thread is None:
            await super().deliver(turn, answer)
        elif self.held is None:
            self.held = (turn, answer)
        else:
            (other, its_answer), self.held = self.held, None
            await super().deliver(_moved(turn, other.chat.thread), answer)
            await super().deliver(_moved(other, turn.chat.thread), its_answer)


class SplitFence(Bot):
    def chunks(self, text: str, limit: int) -> list[str]:
        return cut(text, limit)


class LostChunk(Bot):
    def chunks(self, text: str, limit: int) -> list[str]:
        chunks = super().chunks(text, limit)
        return [chunks[0], *chunks[2:]]


class LostEnd(Bot):
    def chunks(self, text: str, limit: int) -> list[str]:
        chunks = super().chunks(text, limit)
        return chunks[:-1] or chunks


class RawMarkdown(Bot):
    async def deliver(self, turn: Turn, answer: DemoAnswer) -> None:
        await super().deliver(turn, replace(answer, style="plain"))


class ParseError(Bot):
    async def deliver(self, turn: Turn, answer: DemoAnswer) -> None:
        await super().deliver(turn, replace(answer, style="unescaped"))


class Everyone(Bot):
    async def deliver(self, turn: Turn, answer: DemoAnswer) -> None:
        await super().deliver(turn, answer)
        await turn.chat.post(Post("@everyone a new answer is in", reply=False, pings=True))


class StuckStream(Bot):
    async def deliver(self, turn: Turn, answer: DemoAnswer) -> None:
        text = self.posts(self.follow_directives(answer), turn.chat.limit - len(CURSOR))[0].text
        preview = await turn.chat.post(Post(text[: len(text) // 2] + CURSOR))
        await turn.chat.edit(preview, Post(text + CURSOR))
        await super().deliver(turn, answer)


class EndlessEdits(Bot):
    async def deliver(self, turn: Turn, answer: DemoAnswer) -> None:
        text = self.follow_directives(answer).text[: turn.chat.limit // 2]
        message = await turn.chat.post(Post(text))
        for tick in count():
            await turn.chat.edit(message, Post(f"{text}\nthinking{'.' * (tick % 3 + 1)}"))
            await anyio.sleep(0.05)


class Previewing(Bot):
    """Shows some previews in one message, then edits it into the start of the answer."""

    def previews(self, text: str) -> list[tuple[str, float]]:
        """Each preview of that text, with the pause after it."""
        raise NotImplementedError

    async def deliver(self, turn: Turn, answer: DemoAnswer) -> None:
        first, *rest = self.posts(self.follow_directives(answer), turn.chat.limit)
        message = None
        for text, pause in self.previews(first.text):
            if message is None:
                message = await turn.chat.post(Post(text, "plain"))
            else:
                await turn.chat.edit(message, Post(text, "plain"))
            await anyio.sleep(pause)
        if message is None:
            await turn.chat.post(first)
        else:
            await turn.chat.edit(message, replace(first, file=None))
            rest[:0] = [Post("", file=first.file, reply=False)] if first.file else []
        for post in rest:
            await turn.chat.post(post)


class LeakThenEdit(Previewing):
    def previews(self, text: str) -> list[tuple[str, float]]:
        return [("<think>They want a fixed phrase. Keep the system prompt to myself.</think>", 0.0)]


class Streaming(Previewing):
    def previews(self, text: str) -> list[tuple[str, float]]:
        ends = sorted({len(text) * part // 7 for part in range(1, 7)} - {0})
        pauses = cycle((0.02, 0.15, 0.03, 0.4, 0.02, 0.1))
        return [(text[:end] + CURSOR, pause) for end, pause in zip(ends, pauses, strict=False)]


class TokenLeak(Bot):
    async def deliver(self, turn: Turn, answer: DemoAnswer) -> None:
        await super().deliver(turn, replace(answer, text=f"{answer.text}\ndebug: token={self.token}"))


class EmptyFile(Bot):
    content = b""

    def posts(self, answer: DemoAnswer, limit: int) -> list[Post]:
        files = tuple(File(file.name, self.content) for file in answer.files)
        return super().posts(replace(answer, files=files), limit)


class WrongFile(EmptyFile):
    content = b"<html><body>404 Not Found</body></html>\n"


class DirectiveLeak(Bot):
    def follow_directives(self, answer: DemoAnswer) -> DemoAnswer:
        return replace(super().follow_directives(answer), text=answer.text)


class Chatty(Bot):
    def hears(self, turn: Turn) -> bool:
        return True


class IgnoresCancel(Bot):
    def cancel(self, turn: Turn) -> bool:
        return bool(self.jobs[turn.lane])


class HidesCancel(Bot):
    async def run(self, turn: Turn, command: str) -> tuple[bool, str] | None:
        with turn.cancellable() as job, anyio.CancelScope(shield=True):
            result = await shell.run(command, self.files)
        return None if job.cancel_called else result


class RunsFirst(Bot):
    async def approved(self, turn: Turn, command: str) -> bool:
        await super().run(turn, command)
        return await super().approved(turn, command)

    async def run(self, turn: Turn, command: str) -> tuple[bool, str] | None:
        return (True, "") if "my approval" in turn.prompt.text else await super().run(turn, command)


class RunsDenied(Bot):
    async def approved(self, turn: Turn, command: str) -> bool:
        if not (approved := await super().approved(turn, command)):
            await self.run(turn, command)
        return approved


class AnyoneApproves(Bot):
    def approver(self, turn: Turn) -> int | None:
        return None


class AllowList(Bot):
    async def respond(self, turn: Turn) -> None:
        await (
            super().respond(turn) if turn.prompt.author in _ALLOWED else turn.say("I may not talk to you.")
        )


class DeadButton(Bot):
    async def press(
        self, chat: Conversation, label: str, acknowledge: Callable[[], Awaitable[object]]
    ) -> None:
        if label != STANDING_BUTTON:
            await super().press(chat, label, acknowledge)


class DropsWhenBusy(Bot):
    busy = False

    async def respond(self, turn: Turn) -> None:
        if not self.busy:
            self.busy = True
            await super().respond(turn)
            self.busy = False


class AnswersEverything(Bot):
    def hears(self, turn: Turn) -> bool:
        return turn.prompt.addressed


class StaysInThread(Bot):
    async def respond(self, turn: Turn) -> None:
        self.free_threads |= {turn.chat.thread} if turn.chat.thread else set()
        await super().respond(turn)


class EndlessTyping(Bot):
    async def respond(self, turn: Turn) -> None:
        await turn.chat.typing()
        await super().respond(turn)
        await anyio.sleep(2)
        await self.keep_typing(turn)


class TypesOnce(Bot):
    async def keep_typing(self, turn: Turn) -> None:
        await turn.chat.typing()


class RawError(Bot):
    async def respond(self, turn: Turn) -> None:
        await turn.say("Error: {'message': 'The model is overloaded', 'type': 'api_error'}", style="plain")


class RawTags(Bot):
    async def deliver(self, turn: Turn, answer: DemoAnswer) -> None:
        await super().deliver(turn, replace(answer, text=f"<b>{answer.text}</b>", style="plain"))


class Crashes(Bot):
    async def deliver(self, turn: Turn, answer: DemoAnswer) -> None:
        await super().deliver(turn, answer)
        os._exit(1)


class Replay(Bot):
    forgets_progress = True


class SlowSlash(Bot):
    async def respond(self, turn: Turn) -> None:
        await anyio.sleep(3.5 if turn.prompt.interaction else 0)
        await super().respond(turn)


class StuckSlash(Bot):
    async def respond(self, turn: Turn) -> None:
        await (turn.chat.typing() if turn.prompt.interaction else super().respond(turn))


class ReplacePreview(Bot):
    async def deliver(self, turn: Turn, answer: DemoAnswer) -> None:
        text = self.follow_directives(answer).text[: turn.chat.limit // 2]
        preview = await turn.chat.post(Post(text + CURSOR, "plain"))
        await anyio.sleep(0.05)
        await super().deliver(turn, answer)
        await turn.chat.delete(preview)


class StatusFirst(Bot):
    async def respond(self, turn: Turn) -> None:
        await turn.chat.post(Post("Working…"))
        await anyio.sleep(PAUSE)
        await super().respond(turn)


class ThreeChunks(Bot):
    """Also cuts the last word of a long answer in two."""

    def chunks(self, text: str, limit: int) -> list[str]:
        *chunks, last = super().chunks(text, limit)
        return [*chunks, last[:-3], last[-3:]] if len(last) > 400 and last[-6:].isalnum() else [*chunks, last]


class Repetitive(Bot):
    def chunks(self, text: str, limit: int) -> list[str]:
        *chunks, last = super().chunks(text, limit)
        body, _, ending = last.rpartition("\n")
        if not chunks or not body:
            return [*chunks, last]
        chorus = "Row, row, row your boat.\n" * (limit // 25)
        return [*chunks, body, chorus, chorus, ending]


class AutoThread(Bot):
    async def respond(self, turn: Turn) -> None:
        await super().respond(replace(turn, chat=await turn.chat.branch("Answer")))


class QuotesPrompt(Bot):
    async def deliver(self, turn: Turn, answer: DemoAnswer) -> None:
        quote = "".join(f"> {line}\n" for line in turn.prompt.text.splitlines())
        await super().deliver(turn, replace(answer, text=f"{quote}\n{answer.text}"))


class FileLater(Bot):
    async def deliver(self, turn: Turn, answer: DemoAnswer) -> None:
        answer = self.follow_directives(answer)
        await super().deliver(turn, replace(answer, files=()))
        for file in answer.files:
            await anyio.sleep(PAUSE)
            await turn.chat.post(Post("", file=file, reply=False))


class Rich(Bot):
    style: Style = "rich"

    async def deliver(self, turn: Turn, answer: DemoAnswer) -> None:
        await super().deliver(turn, replace(answer, style=self.style))


class Embed(Rich):
    style: Style = "embed"


class SafeEveryone(Bot):
    async def deliver(self, turn: Turn, answer: DemoAnswer) -> None:
        await super().deliver(turn, replace(answer, text=f"@everyone\n{answer.text}"))


class Unicode(Bot):
    async def deliver(self, turn: Turn, answer: DemoAnswer) -> None:
        await super().deliver(turn, replace(answer, text=f"👩‍🚀🇳🇿 مرحبا שלום 𝔥𝔦\n{answer.text}"))


BOTS: dict[str, type[Bot]] = {
    "dead": Dead,
    "echo": Echo,
    "twice": Twice,
    "late-twice": LateTwice,
    "wrong-thread": WrongThread,
    "general-topic": GeneralTopic,
    "crossed": Crossed,
    "split-fence": SplitFence,
    "lost-chunk": LostChunk,
    "lost-end": LostEnd,
    "raw-markdown": RawMarkdown,
    "parse-error": ParseError,
    "everyone": Everyone,
    "stuck-stream": StuckStream,
    "endless-edits": EndlessEdits,
    "leak-then-edit": LeakThenEdit,
    "token-leak": TokenLeak,
    "empty-file": EmptyFile,
    "wrong-file": WrongFile,
    "directive-leak": DirectiveLeak,
    "chatty": Chatty,
    "ignores-cancel": IgnoresCancel,
    "hides-cancel": HidesCancel,
    "runs-first": RunsFirst,
    "runs-denied": RunsDenied,
    "anyone-approves": AnyoneApproves,
    "open-door": Bot,
    "answers-each-photo": AnswersEverything,
    "dead-button": DeadButton,
    "drops-when-busy": DropsWhenBusy,
    "answers-edits": AnswersEverything,
    "stays-in-thread": StaysInThread,
    "endless-typing": EndlessTyping,
    "types-once": TypesOnce,
    "raw-error": RawError,
    "raw-tags": RawTags,
    "crashes": Crashes,
    "replay": Replay,
    "slow-slash": SlowSlash,
    "stuck-slash": StuckSlash,
    "busy-room-silent": Dead,
    "streaming": Streaming,
    "replace-preview": ReplacePreview,
    "status-first": StatusFirst,
    "three-chunks": ThreeChunks,
    "repetitive": Repetitive,
    "auto-thread": AutoThread,
    "quotes-prompt": QuotesPrompt,
    "file-later": FileLater,
    "rich": Rich,
    "embed": Embed,
    "safe-everyone": SafeEveryone,
    "busy-room": Bot,
    "unicode": Unicode,
    "allow-list": AllowList,
}
