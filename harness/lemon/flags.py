"""The flags of Lemon's two scripts. `--help` leaves them out; `--help-lemon` lists them."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import click

from harness.core.values import Platform
from harness.lemon import selection

Flag = tuple[str, str, dict[str, Any]]

_SWITCH: dict[str, Any] = {"is_flag": True}
_TEXT: dict[str, Any] = {"metavar": "TEXT"}
_INDEX: dict[str, Any] = {"type": int, "metavar": "N"}
_ID: dict[str, Any] = {"type": click.IntRange(1), "metavar": "ID"}
_TOPICS: dict[str, Any] = {"type": click.IntRange(1, 2**31 - 1), "metavar": "ID", "multiple": True}
_FILE: dict[str, Any] = {"type": click.Path(dir_okay=False, path_type=Path)}
_FOLDER: dict[str, Any] = {"type": click.Path(exists=True, file_okay=False, path_type=Path)}
_COMMANDS = ("kanban", "checkpoint", "rollback", "media")


def _shared() -> Iterator[Flag]:
    yield "--restart-nonce", "The seed to verify. Left out: the newest in the chat.", _TEXT
    yield "--restart-reply-id", "Accepted, and not needed: the seed's reply is found by its nonce.", _ID
    yield "--credentials", "Lemon's credentials file.", _FILE
    yield "--result-path", "Write raw ids and text to this private file.", _FILE
    yield "--proof-path", "Also write the flat proof that Lemon's doctor reads.", _FILE


def _selectors(table: Sequence[selection.Selector]) -> Iterator[Flag]:
    for selector in table:
        yield selector.flag, f"Run {' and '.join(selector.checks)}.", _SWITCH


def _telegram() -> Iterator[Flag]:
    yield "--skip-dm", "Leave out the round trip in the DM.", _SWITCH
    yield "--skip-topic", "Leave out the round trip in each topic.", _SWITCH
    yield from _selectors(selection.TELEGRAM)
    for flag in dict.fromkeys(str(selector.topic_flag) for selector in selection.TELEGRAM):
        yield flag, "The topic for that check. Left out: any that --topic-id names.", _TOPICS
    yield "--workdir", "The folder in which Lemon works.", _FOLDER
    yield from _shared()


def _discord() -> Iterator[Flag]:
    yield "--bot-token-index", "Which token is the bot under test. [default: -1]", _INDEX
    yield "--sender-bot-token-index", "Which token sends. Left out: a person does.", _INDEX
    yield "--list-channels", "Print the server's channels, and run nothing.", _SWITCH
    yield "--bot-api-smoke", "Post with the bot's own token, and read it back.", _SWITCH
    yield from _selectors(selection.DISCORD)
    yield "--manual-matrix", "Run the five basic checks, up to the first failure.", _SWITCH
    yield "--continue-on-failure", "Go on after a failure in --manual-matrix.", _SWITCH
    yield "--no-mention-responder", "Send prompts without mentioning the bot.", _SWITCH
    yield "--skip-free-response-preflight", "Do not check the Message Content Intent first.", _SWITCH
    yield "--restart-runtime-confirmed", "Lemon was restarted after the seed.", _SWITCH
    for name in _COMMANDS:
        yield f"--check-{name}-slash-registration", f"Check the shape of /{name}.", _SWITCH
        yield f"--register-{name}-slash-command", f"Register /{name}, then check it.", _SWITCH
    yield "--slash-schema-path", "The JSON schemas to register from.", _FILE
    yield "--check-all-slash-registration", "Check that every command of Lemon is registered.", _SWITCH
    yield "--wait-slash-client-click-proof", "Wait for a fresh, valid click record.", _SWITCH
    yield "--check-slash-client-click-proof", "Check the click record. Needs no credentials.", _SWITCH
    yield "--slash-client-click-command", "The same as --slash-command.", _TEXT
    yield "--slash-client-click-proof-path", "The same as --click-record.", _FILE
    yield "--skip-slash-client-click-instruction", "Do not post the instruction in the channel.", _SWITCH
    yield "--reset-session-between-checks", "Reset Lemon's session before each check.", _SWITCH
    yield (
        "--control-plane-ws-url",
        "Lemon's control plane. [default: ws://127.0.0.1:4040/ws]",
        {"metavar": "URL"},
    )
    yield "--agent-id", "The agent in the session's key. [default: default]", _TEXT
    yield "--account-id", "The account in the session's key. [default: default]", _TEXT
    yield from _shared()


_FLAGS = {Platform.TELEGRAM: tuple(_telegram()), Platform.DISCORD: tuple(_discord())}
_ALIASES = {
    "--slash-client-click-command": "slash_command",
    "--slash-client-click-proof-path": "click_record",
}
NOT_FOR_ONE_CELL = {"result_path", "proof_path"} | {
    selection.key(flag)
    for flags in _FLAGS.values()
    for flag, _, kind in flags
    if kind is _SWITCH and not flag.startswith(("--no-", "--reset-"))
}
"""Most switches select checks."""


def add(command: Any, platform: Platform) -> Any:
    def show(context: click.Context, _: click.Parameter, asked: bool) -> None:
        if asked and not context.resilient_parsing:
            shown = (click.Option([flag], help=help, **kind) for flag, help, kind in _FLAGS[platform])
            # Wide enough that no check's name is cut in two.
            formatter = click.HelpFormatter(width=100)
            with formatter.section("Lemon's options, besides those of --help"):
                formatter.write_dl(
                    [row for option in shown if (row := option.get_help_record(context))], col_max=44
                )
            click.echo(formatter.getvalue(), nl=False)
            context.exit()

    for flag, _, kind in _FLAGS[platform]:
        command = click.option(flag, _ALIASES.get(flag) or selection.key(flag), hidden=True, **kind)(command)
    return click.option(
        "--help-lemon",
        is_flag=True,
        is_eager=True,
        expose_value=False,
        callback=show,
        help="Show the options of Lemon's script.",
    )(command)
