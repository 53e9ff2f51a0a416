"""Filling in a modal: from answers by label to the data of its submission."""

from collections.abc import Mapping

from harness.core.labels import distinct
from harness.core.user_actions import FormField, Offer
from harness.drivers.discord.messages import menu_of
from harness.sandbox.discord.components import Kind
from harness.sandbox.discord.errors import Json
from harness.sandbox.discord.forms import present
from harness.sandbox.discord.slash import BOOLEANS, Resolver

_PARAGRAPH = 2


def fields(modal: Json) -> dict[str, Json]:
    """By label. An older modal has a text input in each row, which carries its own label."""
    labels, found = [], []
    for part in modal["components"]:
        for field in [part["component"]] if part["type"] == Kind.LABEL else part.get("components", ()):
            labels.append(part.get("label") or field.get("label", ""))
            found.append(field)
    return dict(zip(distinct(labels), found, strict=True))


def offer(modal: Json) -> Offer:
    """The modal as the person sees it."""
    form = tuple(_shown(label, field) for label, field in fields(modal).items())
    return Offer(modal=modal["title"], fields=tuple(field.label for field in form), form=form)


def _shown(label: str, field: Json) -> FormField:
    required = field.get("required", True)
    match field["type"]:
        case Kind.CHECKBOX:
            return FormField(label, "checkbox", value="true" if field.get("default") else "")
        case Kind.FILE_UPLOAD:
            return FormField(label, "file", required)
        case Kind.TEXT_INPUT:
            kind = "paragraph" if field.get("style") == _PARAGRAPH else "line"
            texts = field.get("value", ""), field.get("placeholder", "")
            return FormField(
                label, kind, required, *texts, field.get("min_length", 0), field.get("max_length", 4000)
            )
    return FormField(label, "menu", required, menu=menu_of(field))


def option_names(menu: Json) -> list[str]:
    return distinct([option["label"] for option in menu.get("options", ())])


def picked(menu: Json, names: list[str], resolver: Resolver, what: str) -> list[str]:
    """The values of the options with these labels, or the ids of the users, roles or channels so named."""
    least, most = menu.get("min_values", 1), menu.get("max_values", 1)
    if names and not least <= len(set(names)) <= most:
        raise LookupError(f"{what} takes from {least} to {most} option(s)")
    if "options" not in menu:
        return [resolver.choice(menu["type"], name) for name in names]
    options = {
        name: option["value"] for name, option in zip(option_names(menu), menu["options"], strict=True)
    }
    for name in (name for name in names if name not in options):
        raise LookupError(f"{what} has no option {name!r}; it has {', '.join(options)}")
    return [options[name] for name in dict.fromkeys(names)]


def _answer(label: str, field: Json, typed: str | None, resolver: Resolver) -> Json:
    """With nothing typed, a field keeps what the bot filled in."""
    kind, what = field["type"], f"the field {label!r}"
    if kind == Kind.CHECKBOX:
        if typed is not None and typed.lower() not in BOOLEANS:
            raise LookupError(f"{what} is true or false")
        return {"value": field.get("default", False) if typed is None else BOOLEANS[typed.lower()]}
    if kind == Kind.TEXT_INPUT:
        text = field.get("value", "") if typed is None else typed
        least, most = field.get("min_length", 0), field.get("max_length", 4000)
        if text and not least <= len(text) <= most:
            raise LookupError(f"{what} takes from {least} to {most} characters")
        answer: Json = {"value": text}
    elif kind == Kind.FILE_UPLOAD:
        answer = {"values": [resolver.file(typed)] if typed else []}
    else:
        options = zip(option_names(field), field.get("options", ()), strict=True)
        chosen = [name for name, option in options if option.get("default")]
        values = picked(field, chosen if typed is None else typed.splitlines(), resolver, what)
        answer = {"value": next(iter(values), None)} if kind == Kind.RADIO_GROUP else {"values": values}
    if field.get("required", True) and not any(answer.values()):
        raise LookupError(f"{what} must be filled in")
    return answer


def submission(modal: Json, answers: Mapping[str, str], resolver: Resolver) -> Json:
    """Raises `LookupError` for what Discord's client would not let a person send."""
    known = fields(modal)
    for label in answers.keys() - known.keys():
        raise LookupError(f"the modal has no field {label!r}; it has {', '.join(known)}")
    filled = {f["id"]: _answer(label, f, answers.get(label), resolver) for label, f in known.items()}

    def shape(part: Json) -> Json:
        return filled.get(part["id"], {}) | present(
            type=part["type"],
            id=part["id"],
            custom_id=part.get("custom_id"),
            component=shape(part["component"]) if "component" in part else None,
            components=list(map(shape, part["components"])) if "components" in part else None,
        )

    components = list(map(shape, modal["components"]))
    return present(custom_id=modal["custom_id"], components=components, resolved=resolver.resolved or None)
