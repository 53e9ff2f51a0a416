import dataclasses
import random
import typing
from types import SimpleNamespace

import pytest

from harness import redact
from harness.core.chat_events import Seen, Typing
from harness.core.markdown import spans_of
from harness.core.reasons import Reason
from harness.core.run_events import Acted, Leaked, Stopped
from harness.core.transcript import Event, Header
from harness.core.values import (
    Attachment,
    Author,
    Button,
    Environment,
    Format,
    Lane,
    Message,
    Place,
    Platform,
    Role,
    Span,
)
from harness.run.downloads import download
from harness.run.masking import Masker, mask
from harness.run.recording import Recording

KEY = "AAFq7_Zk2mWx9Rt4_Lp8Yc3Vb6Nd1Hs5Gj0"
DM = Lane(Place.DM, 1)
TOKEN = f"7001234567:{KEY}"


@pytest.fixture(autouse=True)
def secret(monkeypatch):
    for secrets in ("_known", "_never_show", "_bots_own"):
        monkeypatch.setattr(redact, secrets, set())
    redact.Secret(TOKEN)
    redact.Secret("hunter2-hunter2")


def posted(id, text, **fields):
    return Seen(Message(id, DM, Author(1, Role.BOT), text, **fields))


@pytest.mark.parametrize(
    "shown",
    [
        TOKEN,
        KEY,
        TOKEN.replace(":", "%3A"),
        KEY[:-4],
        KEY.replace("_", "\\_"),
        KEY.replace("_", ""),
        "hunter2-hunter2",
    ],
)
def test_a_secret_is_noticed_and_masked_in_any_form(shown):
    text, leaks = mask(f"see {shown} here")
    assert leaks
    assert (text.startswith("see "), text.endswith(" here")) == (True, True)
    assert not any(piece in text for piece in ("Zk2mWx9Rt4", "Lp8Yc3Vb6N", "hunter2"))


def test_the_public_part_of_a_token_is_no_leak():
    assert mask("I am bot 7001234567:AAF…") == ("I am bot 7001234567:AAF…", False)


@pytest.mark.parametrize(
    "fields",
    [
        {"links": (f"https://example.org/bot{TOKEN}/log",)},
        {"buttons": (Button(KEY),)},
        {"spans": (Span(Format.LINK, KEY),)},
        {"attachments": (Attachment("1", f"{KEY}.txt", "", 1),)},
    ],
)
def test_every_part_of_a_message_is_searched(fields):
    message, leaks = Masker().event(posted(1, "fine", **fields))
    assert leaks
    assert KEY not in repr(message)


@pytest.mark.parametrize("cut", [3, 10, 20, 30])
def test_a_secret_split_over_two_messages_is_noticed(cut):
    masker = Masker()
    first, second = masker.event(posted(1, f"key {KEY[:cut]}")), masker.event(posted(2, KEY[cut:]))
    assert first[1] or second[1]
    assert KEY not in first[0].message.text + second[0].message.text


@pytest.mark.anyio
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "utf-16-be"])
@pytest.mark.parametrize("shown", [KEY, "nothing of the kind"])
async def test_a_file_is_searched_across_its_chunks_and_no_part_of_a_secret_is_kept(encoding, shown):
    data = f"T={shown}".encode(encoding)

    async def chunks(message, file):
        yield data[:15]
        yield data[15:]

    got = await download(SimpleNamespace(download=chunks), None, Attachment("1", "env", "", len(data)), [])
    assert got.leaks is (shown == KEY)
    assert KEY[:8] not in got.head.replace("\0", "")


def recorded(event):
    recording = Recording(Header("1", Platform.TELEGRAM, Environment.SANDBOX))
    recording.ledger.add = lambda entry: ()
    recording.add(event)
    return [entry.event for entry in recording.entries]


@pytest.mark.parametrize("secret", ["sk-FAKEfake1234567890abcdefXYZ", "Qw3rTy9Zp0Lk", KEY])
@pytest.mark.parametrize("markdown", [True, False])
def test_no_piece_of_a_secret_that_formatting_cuts_is_recorded(secret, markdown):
    redact.Secret(secret)
    chance = random.Random(secret)
    forms = ["**{}**", "`{}`", "~~{}~~", "||{}||", "[{}](https://example.org/)", "**`{}`**"]
    for _ in range(200):
        plain = f"see {secret} now"
        start, end = sorted(chance.sample(range(len(plain) + 1), 2))
        inner = plain[start:end]
        text = plain[:start] + chance.choice(forms).format(inner) + plain[end:] if markdown else plain
        spans = spans_of(text) if markdown else [Span(Format.BOLD, inner)]
        flag, event = recorded(posted(1, text, spans=tuple(spans)))
        assert flag == Leaked()
        kept = [event.message.text, *(span.text for span in event.message.spans)]
        assert not [at for at in range(len(secret) - 3) if secret[at : at + 4] in " ".join(kept)], text


def test_a_span_that_holds_no_part_of_the_secret_is_kept():
    _, event = recorded(posted(1, f"Your key: {KEY}", spans=(Span(Format.BOLD, "Your key"),)))
    assert event.message.spans == (Span(Format.BOLD, "Your key"),)


def full_of(text, kind):
    """A value of that type with the text wherever a text can stand."""
    inner = [each for each in typing.get_args(kind) if each not in (type(None), ...)]
    if kind is str:
        return text
    if typing.get_origin(kind) is tuple:
        return (full_of(text, inner[0]),)
    if typing.get_origin(kind) is dict:
        return {text: full_of(text, inner[1])}
    if inner:
        return full_of(text, inner[0])
    if kind is Lane or not dataclasses.is_dataclass(kind):
        return DM if kind is Lane else 1
    hints = typing.get_type_hints(kind)
    return kind(
        **{name: full_of("" if name in ("cell", "variables") else text, hints[name]) for name in hints}
    )


@pytest.mark.parametrize("kind", typing.get_args(Event), ids=lambda kind: kind.__name__)
def test_every_text_of_every_event_is_masked(kind):
    assert recorded(full_of(f"a {KEY}", kind))[-1] == full_of("a [secret]", kind)


@pytest.mark.parametrize(
    ("event", "shown"),
    [
        (Typing(DM, Author(1, Role.BOT), KEY), True),
        (Acted("1", 0, toast=KEY), True),
        (Typing(DM, Author(1, Role.BOT, KEY)), False),
        (Stopped("1", Reason.HOOK_FAILED, KEY), False),
    ],
)
def test_only_what_the_chat_showed_is_a_leak(event, shown):
    assert (Leaked() in recorded(event)) is shown
