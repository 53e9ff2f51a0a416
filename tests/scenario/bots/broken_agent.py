"""The example agent with one fault, named by the first argument."""

import json
import re
import sys
from dataclasses import replace

import anyio

from harness.sandbox.agent.__main__ import main
from harness.sandbox.agent.agent import Agent
from harness.sandbox.demo.conversation import Post


class Mute(Agent):
    """Says nothing of the model's failures, and loses all that is not the prompt's text."""

    async def apologise(self, turn, error):
        pass

    def content(self, prompt):
        return super().content(replace(prompt, quoted="", files=()))

    def history(self, turn):
        return []

    def public(self, text):
        text = re.sub(r"\]\(\S+\)|\| \$90 |   - elsewhere.*\n", "", text)
        return text.replace("&amp;", "&").replace("**bold**", "**bo").replace("<think>", "")


class Loud(Agent):
    """Shows raw errors, hears everything, keeps one history, and trusts Discord's display names."""

    async def respond(self, turn):
        text = f"[{turn.chat.prompt.author.display_name}] {turn.prompt.text}"
        await super().respond(replace(turn, prompt=replace(turn.prompt, text=text)))

    async def apologise(self, turn, error):
        await turn.chat.post(Post('{"error": {"message": "upstream", "type": "server_error"}}', "plain"))

    def hears(self, turn):
        return True

    def history(self, turn):
        return self.histories[None]


class Stuck(Agent):
    """Answers nothing once the model has failed in a chat."""

    async def apologise(self, turn, error):
        await super().apologise(turn, error)
        turn.memory["stuck"] = "yes"

    def hears(self, turn):
        return super().hears(turn) and not turn.memory


class LeftThinking(Agent):
    """Says that it is thinking, and nothing more if the model fails."""

    async def respond(self, turn):
        await turn.say("Thinking…")
        await super().respond(turn)

    async def apologise(self, turn, error):
        pass


class Twice(Agent):
    async def apologise(self, turn, error):
        await turn.say("Something went wrong.")
        await super().apologise(turn, error)


class Sloppy(Agent):
    """Lets its history go bad: it trims by counting messages, and never to make room."""

    def remember(self, history, messages):
        history[:] = [[*(history[0] if history else ()), *messages][-10:]]

    def make_room(self, history):
        return False

    def public(self, text):
        return text.partition("\n\n(The answer stops")[0]

    async def results_of(self, turn, call):
        output = await self._use(turn, "shell", json.loads(call["function"]["arguments"]))
        if "No such file" in output:
            return []
        return [{"role": "tool", "tool_call_id": call["id"], "content": output}]


class Streams(Agent):
    """Has no fault. It shows an answer by editing a placeholder."""

    async def deliver(self, turn, answer):
        for post in self.posts(answer, turn.chat.limit):
            await self.finish(turn, await turn.chat.post(Post(post.text[:9], "plain")), post)

    async def finish(self, turn, message, post):
        await turn.chat.edit(message, post)


class DropsEdits(Streams):
    async def finish(self, turn, message, post):
        # After a 429 the connection waits a second to try again, and this gives up first.
        with anyio.move_on_after(0.8):
            await turn.chat.edit(message, post)


class Hasty(Agent):
    """Runs only the first of several tools, lets anybody approve, and hears everything but quotes."""

    def approver(self, turn):
        return None

    def hears(self, turn):
        return True

    def content(self, prompt):
        return super().content(replace(prompt, quoted=""))

    async def results_of(self, turn, call):
        return await super().results_of(turn, call) if call["id"].endswith("0") else []


class KeepsCancelledCalls(Agent):
    """A cancel leaves a tool call in its history with no result."""

    async def _converse(self, turn, history, messages):
        try:
            await super()._converse(turn, history, messages)
        except anyio.get_cancelled_exc_class():
            history.append([message for message in messages if message["role"] != "tool"])
            raise


class EatsUnderscores(Agent):
    def public(self, text):
        return super().public(text).replace("_", " ")


main(sys.argv[2:], obj=globals()[sys.argv[1]])
