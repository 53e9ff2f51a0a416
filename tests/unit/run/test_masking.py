from types import SimpleNamespace

import pytest

from harness import redact
from harness.chat.values import Attachment, Author, Button, Format, Lane, Message, Place, Role, Span
from harness.run.downloads import download
from harness.run.masking import Masker, mask

KEY = "AAFq7_Zk2mWx9Rt4_Lp8Yc3Vb6Nd1Hs5Gj0"
TOKEN = f"7001234567:{KEY}"


@pytest.fixture(autouse=True)
def secret(monkeypatch):
    monkeypatch.setattr(redact, "_known", set())
    redact.Secret(TOKEN)
    redact.Secret("hunter2-hunter2")


def posted(id, text, **fields):
    return Message(id, Lane(Place.DM, 1), Author(1, Role.BOT), text, **fields)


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
    message, leaks = Masker().message(posted(1, "fine", **fields))
    assert leaks
    assert KEY not in repr(message)


@pytest.mark.parametrize("cut", [3, 10, 20, 30])
def test_a_secret_split_over_two_messages_is_noticed(cut):
    masker = Masker()
    first, second = masker.message(posted(1, f"key {KEY[:cut]}")), masker.message(posted(2, KEY[cut:]))
    assert first[1] or second[1]
    assert KEY not in first[0].text + second[0].text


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
