import base64

import pytest
from hypothesis import given
from hypothesis import strategies as st

from harness.errors import InputError
from harness.lemon.credentials import discord_tokens, pick_tokens, telegram_credentials
from harness.redact import scrub_known


def token(bot, tail="x"):
    return f"{base64.b64encode(str(10**17 + bot).encode()).decode().rstrip('=')}.Abc_-1.{tail * 30}"


TELEGRAM = {
    "TELEGRAM_API_ID": "12345",
    "TELEGRAM_API_HASH": "fe" * 16,
    "TELEGRAM_SESSION_STRING": "1Ab-_c" * 9 + "=",
}
FORMS = [
    "{}",
    "'{}'",
    "Bot {}",
    '"Bot {}"',
    "bot_token={}",
    'export DISCORD_BOT_TOKEN="{}"',
    "Token = Bot {}  # staging",
    "discord_bot\t{}",
    "bot\u00a0“{}”\u200b",
    "token: {}",
    "$env:DISCORD_BOT_TOKEN = '{}';",
]
NOISE = ["", "# token=commented.out", "application_id=123", "client_secret 0123456789abcdefgh", "  "]


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    path = tmp_path_factory.mktemp("credentials") / "keys.txt"

    def save(content):
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return save


@given(
    lines=st.lists(st.tuples(st.sampled_from(NOISE), st.sampled_from(FORMS)), min_size=1, max_size=5),
    newline=st.sampled_from(["\n", "\r\n", "\r"]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
)
def test_tokens_keep_their_order_however_the_file_was_saved(saved, lines, newline, encoding):
    text = newline.join(
        f"{noise}{newline}{form.format(token(n))}" for n, (noise, form) in enumerate(lines, 1)
    )
    found = discord_tokens(saved(text.encode(encoding)), {"DISCORD_BOT_TOKEN": token(0)})
    assert [entry.value for entry in found] == [token(n) for n in range(len(lines) + 1)]


def test_a_token_that_is_never_picked_is_masked_too_but_a_heading_is_not(saved):
    found = discord_tokens(saved(f"Discord\n{token(1, 'u')}\n{token(2)}"), {})
    assert pick_tokens(found, -1, None)[0].reveal() == token(2)
    assert scrub_known(f"Discord {token(1, 'u')}") == "Discord [secret]"
    assert token(2) not in repr(found)


@pytest.mark.parametrize(
    ("content", "indexes", "cause"),
    [
        ("# empty", (-1, None), "no Discord bot token"),
        (token(1), (1, None), "--bot-token-index 1 is out of range: found 1"),
        (token(1), (0, -2), "--sender-bot-token-index -2 is out of range"),
        (f"{token(1)}\n{token(2)}", (-1, 1), "the same bot"),
        (f"{token(1)}\n{token(1, 'y')}", (0, 1), "the same bot"),
        (f"{token(1)}\nbot_token=", (-1, None), "keys.txt:2"),
        (f"token={token(1)} {token(2)}", (0, None), "keys.txt:1"),
    ],
)
def test_a_bad_pick_names_the_cause_and_no_token(saved, content, indexes, cause):
    with pytest.raises(InputError, match=cause) as error:
        pick_tokens(discord_tokens(saved(content), {}), *indexes)
    assert "Abc_-1" not in str(error.value)


@pytest.mark.parametrize("form", ["{}={}\n", 'export {}="{}"\r\n', "  {} = '{}' # mine\n\n"])
def test_telegram_lines_are_read_with_export_and_quotes(saved, form):
    text = "TELEGRAM_API_ID=1\nOTHER=2\n" + "".join(form.format(*pair) for pair in TELEGRAM.items())
    assert telegram_credentials(saved(text), {}) == TELEGRAM


def test_a_missing_telegram_key_is_named_unless_the_environment_has_it(saved):
    path = saved("TELEGRAM_API_ID=1\nTELEGRAM_API_HASH=abc\nTELEGRAM_SESSION_STRING=\n")
    with pytest.raises(InputError, match="does not set TELEGRAM_SESSION_STRING"):
        telegram_credentials(path, {})
    assert set(telegram_credentials(path, TELEGRAM)) == {"TELEGRAM_API_ID", "TELEGRAM_API_HASH"}


@given(
    st.lists(
        st.sampled_from(
            [*(f"\n{key}=" for key in TELEGRAM), "\ntoken ", "PRIVATE", "\n", " ", "=", '"', "#", "7"]
        )
        | st.text(max_size=3)
    )
)
def test_no_error_repeats_any_part_of_a_mangled_file(saved, pieces):
    path = saved("".join(pieces))
    for read in (lambda: telegram_credentials(path, {}), lambda: pick_tokens(discord_tokens(path, {}), 0, 1)):
        try:
            read()
        except InputError as error:
            assert "private" not in str(error).replace(str(path), "").lower()
