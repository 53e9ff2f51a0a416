"""Whether a Discord interaction is the one that a step asked a person for."""

from harness.core.actions import Action, By, Trait
from harness.core.run_events import StepBegan
from harness.core.values import Interaction, Role


def command_words(command: str) -> list[str]:
    """`/media status limit:5` is `media status`: options are never visible from outside."""
    words = command.strip().removeprefix("/").lower().split()
    return words[
        : next((index for index, word in enumerate(words) if index and set(word) & set(":=")), len(words))
    ]


def refusal(interaction: Interaction, step: StepBegan, person: int | None) -> str:
    """Why it is not, or nothing."""
    if interaction.user.role is not Role.PERSON:
        return "the interaction was not by a person"
    if person is not None and (interaction.user.id == person) is (step.by is By.OTHER):
        return f"it answers {interaction.user.name or 'somebody'}, who is not the configured person"
    if step.notice is not None and interaction.id < step.notice:
        return "the interaction is older than the wait"
    if not step.action.has(Trait.COMMAND):
        pressed = interaction.pressed_message
        same = not interaction.is_command and (step.action is Action.FILL or pressed in (None, step.subject))
        return "" if same else "it answers a command, or a click on another message"
    if not interaction.is_command:
        return "it answers a click, not a command"
    seen, wanted = command_words(interaction.command or ""), command_words(step.text)
    return "" if seen == wanted[: len(seen)] else f"it answers /{interaction.command}, another command"


def command_verified(interaction: Interaction, command: str) -> bool:
    return command_words(interaction.command or "") == command_words(command)
