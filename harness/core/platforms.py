"""All that the judge must know of a platform. It is handed one of these, and never asks which."""

from collections.abc import Callable
from dataclasses import dataclass

from harness.core.markdown import Shown, render
from harness.core.values import Platform


@dataclass(frozen=True, slots=True)
class Obstacle:
    """A setting that keeps a group's unaddressed messages from a bot."""

    switch: str
    """The sandbox's switch that sets it."""
    cause: str
    stops_mentions: bool = False


@dataclass(frozen=True, slots=True)
class PlatformRules:
    text_limit: int
    typing_lasts: float
    """Seconds for which one sign of typing shows."""
    deaf: Obstacle
    show: Callable[[str], Shown] = Shown
    """From a message's stored text to what a person sees."""
    tags: str = ""
    """A pattern for the names of the tags in the platform's own markup."""
    ignores_bots: str = ""
    """Advice for a sender that is itself a bot."""
    threads_start_from_messages: bool = False
    """A thread takes the id of the message that it starts from."""
    id_milliseconds: Callable[[int], int] | None = None
    """The server's time of a message, from its id."""
    edit_limit: tuple[int, float] | None = None
    """How many edits a bot may make in how many seconds."""
    polled: bool = False
    """Some lanes are polled, so that all that is known of a short-lived message may be its id."""


RULES = {
    Platform.TELEGRAM: PlatformRules(
        Platform.TELEGRAM.text_limit,
        typing_lasts=5.0,
        deaf=Obstacle(
            "privacy-mode",
            "With privacy mode on, a bot in a group gets only commands and replies; ask @BotFather.",
            stops_mentions=True,
        ),
        tags="b|strong|i|em|u|ins|s|strike|del|a|code|pre|span|blockquote|tg-spoiler|tg-emoji",
    ),
    Platform.DISCORD: PlatformRules(
        Platform.DISCORD.text_limit,
        typing_lasts=10.0,
        deaf=Obstacle(
            "no-content-intent",
            "Without the Message Content Intent, a bot cannot read a message that does not mention it.",
        ),
        show=render,
        ignores_bots="Many bots ignore other bots. Let it accept the sender, or use --sender person.",
        threads_start_from_messages=True,
        id_milliseconds=lambda id: id >> 22,
        edit_limit=(5, 5.0),
        polled=True,
    ),
}
