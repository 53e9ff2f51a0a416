"""`expect.exactly`: the whole answer, message by message, with every button."""

from harness.core.reasons import Reason
from harness.core.values import Button, ButtonKind, Menu, Message
from harness.judge.reading import find, normal
from harness.judge.turn import Turn
from harness.judge.verdict import Finding
from harness.matrix.model import Expect
from harness.matrix.snapshots import BETWEEN_MESSAGES, as_pattern


def snapshot(turn: Turn) -> list[str]:
    """One text for what only the user was shown, if anything, and one for each message that is left."""
    texts = [_private_part(turn), *(_whole(turn, item.message) for item in turn.surviving)]
    return [_tidy(text) for text in texts if text]


def _private_part(turn: Turn) -> str:
    if not (offer := turn.step.offer):
        return ""
    parts = [("toast", offer.text), ("modal", offer.modal)]
    parts += [*(("field", label) for label in offer.fields), *(("choice", each) for each in offer.choices)]
    return "\n".join(f"[{kind}: {text}]" for kind, text in parts if text)


def _whole(turn: Turn, message: Message) -> str:
    lines = [turn.judging.ledger.rules.show(message.text).text.strip(), *map(_button, message.buttons)]
    lines += [_menu(menu) for menu in message.menus if menu.placeholder or not menu.options]
    lines += [f"[poll: {answer}]" for answer in message.poll]
    lines += [f"[{card.kind}: {card.text}]" if card.text else f"[{card.kind}]" for card in message.cards]
    for file in message.attachments:
        # Each platform names and encodes a picture or a sound in its own way.
        kind = file.content_type.partition("/")[0]
        lines.append(f"[{kind}]" if kind in ("image", "audio", "video") else f"[file: {file.name}]")
    return "\n".join(filter(None, lines)) or "[no text]"


def _button(button: Button) -> str:
    kind = "option" if button.kind is ButtonKind.OPTION else "button"
    words = " ".join(filter(None, [button.label.strip(), button.url]))
    return f"[{'disabled ' * button.disabled}{kind}: {words}]"


def _menu(menu: Menu) -> str:
    kind = "menu" if menu.options else f"{menu.kind} menu"
    return f"[{'disabled ' * menu.disabled}{kind}{': ' * bool(menu.placeholder)}{menu.placeholder}]"


def _tidy(text: str) -> str:
    lines = normal(text).replace(BETWEEN_MESSAGES, " ").strip().split("\n")
    return "\n".join(line.rstrip() for line in lines)


def _match(wanted: list[str], shown: list[str]) -> dict[str, str] | None:
    found = find(as_pattern(list(map(_tidy, wanted))), BETWEEN_MESSAGES.join(shown))
    return found.groupdict() if found else None


def captures(turn: Turn) -> dict[str, str]:
    wanted = list(turn.spec.expect.exactly)
    return (wanted and _match(wanted, snapshot(turn))) or {}


def exactly(turn: Turn, expect: Expect) -> Finding | None:
    wanted = list(expect.exactly)
    if not wanted or _match(wanted, shown := snapshot(turn)) is not None:
        return None
    if len(wanted) != len(shown):
        numbered = "\n".join(f"{number}. {text}" for number, text in enumerate(shown, 1))
        return Finding(Reason.WRONG_COUNT, f"{len(wanted)} message(s)", numbered, "exactly")
    index = next(at for at in range(len(wanted)) if _match(wanted[: at + 1], shown[: at + 1]) is None)
    return Finding(Reason.WRONG_TEXT, wanted[index], shown[index], "exactly")
