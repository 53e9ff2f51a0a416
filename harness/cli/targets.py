"""The options that name a target. `TargetFlags.from_options` collects their values."""

from typing import Any

import click

from harness.cli.options import together


def _sender_options(command: Any) -> Any:
    """Both platforms take these, and one command may take both platforms' options."""
    if any(option.name == "sender" for option in getattr(command, "__click_params__", ())):
        return command
    command = click.option("--person", metavar="ID", help="When a person must act, accept only this user.")(
        command
    )
    return click.option(
        "--sender",
        type=click.Choice(["user", "bot", "person"], case_sensitive=False),
        help="Who sends the prompts. The default depends on which credentials you have given.",
    )(command)


telegram_options = together(
    click.option("--bot", metavar="@NAME", help="The Telegram bot under test: @name, id or link."),
    click.option("--group", metavar="CHAT", help="The Telegram group: id, @name or link."),
    click.option(
        "--topic",
        "--topic-id",
        "topics",
        metavar="ID",
        multiple=True,
        help="A forum topic: id or link. Repeatable.",
    ),
    _sender_options,
)
discord_options = together(
    click.option("--channel-id", metavar="ID", help="The Discord channel: id or link."),
    click.option("--guild-id", metavar="ID", help="The Discord server: id or link."),
    click.option("--thread-id", "threads", metavar="ID", multiple=True, help="A thread to use. Repeatable."),
    click.option("--bot-id", metavar="ID", help="The Discord bot under test, if its token is not given."),
    click.option("--dm-channel-id", metavar="ID", help="The bot's DM channel with a person."),
    click.option("--dm-recipient-id", metavar="ID", help="The person with whom the bot opens a DM."),
    _sender_options,
)
