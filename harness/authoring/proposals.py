"""What a snapshot of an answer leaves out: some of it can be expected too, and the rest must be admitted."""

from harness.authoring.snapshots import varies
from harness.authoring.toml_writing import Expectation, literal
from harness.core.values import Format
from harness.judge.turn import TOAST, Turn


def beside_the_snapshot(turn: Turn) -> list[Expectation]:
    """The judge must still be asked whether each one holds."""
    found: list[Expectation] = []
    for message in (message for message in turn.messages if message.id != TOAST):
        found += [
            ("formatting", span.format.value) for span in message.spans if span.format is not Format.LINK
        ]
        hidden = [look.detail for look in message.looks if look.style == "link"]
        hidden += turn.judging.ledger.rules.show(message.text).hidden
        found += [("link", literal(url)) for url in hidden if url.startswith("http") and not varies(url)]
    found += [("reaction", emoji) for emoji in turn.reactions]
    if fate := _fate_of_prompt(turn):
        found.append(("prompt", fate))
    return list(dict.fromkeys(found))


def _fate_of_prompt(turn: Turn) -> str:
    ledger, ref = turn.judging.ledger, (turn.step.lane.chat, turn.step.prompt or 0)
    post = ledger.all_posts.get(ref)
    if post and post.deleted_at <= turn.upto:
        return "deleted"
    pins = [pin.pinned for at, pin in ledger.pins if (pin.lane.chat, pin.id) == ref and at <= turn.upto]
    return "pinned" if pins and pins[-1] else ""


def unchecked(turn: Turn) -> list[str]:
    """The parts of the answer that no proposal looks at."""
    found = []
    for message in turn.messages:
        found += [f"the content of {file.name}" for file in message.attachments]
        found += [
            f"the {card.kind}'s value" if card.text else f"which {card.kind} it is"
            for card in message.cards
            if card.detail
        ]
        options = (option for menu in message.menus for option in menu.options)
        if any(option.description or option.chosen for option in options):
            found.append("the options' descriptions and defaults")
    offer = turn.step.offer
    if offer and any(field.value or field.placeholder or field.menu for field in offer.form):
        found.append("the fields' defaults, placeholders and options")
    return list(dict.fromkeys(found))
