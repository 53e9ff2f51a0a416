"""The example agent with one fault, named by the first argument."""

import re
import sys
from dataclasses import replace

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
    """Shows raw errors, hears everything, and keeps one history."""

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


class EatsUnderscores(Agent):
    def public(self, text):
        return super().public(text).replace("_", " ")


main(sys.argv[2:], obj=globals()[sys.argv[1]])
