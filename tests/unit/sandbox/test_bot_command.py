"""What a bot is started with, and the ways of starting one that are refused."""

import subprocess

import pytest

from harness.core.values import Platform
from harness.errors import InputError
from harness.redact import Secret
from harness.sandbox.isolation.preload_only import require_preload, require_python_or_node
from harness.sandbox.supervisor.command import BotCommand
from harness.sandbox.supervisor.environment import PRELOAD, bot_environment

REAL_TELEGRAM = "7000000001:" + "r" * 35
REAL_DISCORD = ".".join(["R" * 24, "r" * 6, "r" * 38])
VARIABLES = {"TELEGRAM_BOT_TOKEN": "1:sandbox", "TELEGRAM_API_URL": "http://127.0.0.1:1"}


def environment(**ambient):
    return bot_environment(ambient, [Platform.TELEGRAM], VARIABLES)


def test_no_real_credential_reaches_the_bot():
    Secret("canary-from-the-secrets-file")
    env = environment(
        TELEGRAM_BOT_TOKEN="canary",
        TELEGRAM_SESSION="canary",
        TELEGRAM_API_HASH="canary",
        LEMON_DISCORD_BOT_TOKEN="canary",
        DISCORD_API_URL="canary",
        HARNESS_SIGNING_KEY="canary",
        ALERTS="https://discord.com/api/webhooks/1/canary",
        COPY="canary-from-the-secrets-file",
        SETTINGS=f'{{"canary": "{REAL_TELEGRAM}"}}',
        OTHER=REAL_DISCORD,
        MY_BOT=REAL_TELEGRAM,
    )
    assert [value for value in env.values() if "canary" in value or "rrr" in value] == []
    assert not [name for name in env if name.startswith("DISCORD")]
    assert env["MY_BOT"] == env["BOT_TOKEN"] == env["TELEGRAM_BOT_TOKEN"] == "1:sandbox"


def test_the_rest_of_the_environment_is_kept():
    own = {"OPENAI_API_KEY": "k", "DISCORD_PREFIX": "!", "HTTPS_PROXY": "http://proxy", "TOKEN": "mine"}
    env = environment(**own, PYTHONPATH="src", NODE_OPTIONS="--trace-warnings", NO_PROXY="intranet")
    assert own.items() <= env.items()
    assert env["PYTHONPATH"] == f"{PRELOAD}:src"
    assert env["NODE_OPTIONS"].endswith('node.cjs" --trace-warnings')
    assert env["no_proxy"].startswith("intranet,127.0.0.1")


@pytest.mark.parametrize(
    ("text", "printed"),
    [
        ("""GREETING='a b' sh -c 'echo "$GREETING"'""", "a b"),
        ("cd 'my bot' && ./run.sh", "ran"),
        ("my bot/run.sh", "ran"),
        ("echo $TELEGRAM_API_URL", "http://127.0.0.1:1"),
        ("PYTHONPATH=src printenv PYTHONPATH", f"{PRELOAD}:src"),
        ("env NODE_OPTIONS='--a --b' printenv NODE_OPTIONS", 'node.cjs" --a --b'),
        ("echo 'x PYTHONPATH=src' MY_PYTHONPATH=1", "x PYTHONPATH=src MY_PYTHONPATH=1"),
    ],
)
def test_a_command_means_what_it_means_in_a_terminal(text, printed, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    script = tmp_path / "my bot" / "run.sh"
    script.parent.mkdir()
    script.write_text("#!/bin/sh\necho ran\n")
    script.chmod(0o755)
    output = subprocess.check_output(BotCommand.parse(text).argv, env=environment(PATH="/usr/bin:/bin"))
    assert output.decode().strip().endswith(printed)


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("  ", "empty"),
        ("python -I bot.py", "python -I"),
        ("cd app && .venv/bin/python3.12 -uE -m bot", "python -E"),
        ("uv run python -X dev -S bot.py", "python -S"),
        ("""bash -lc 'exec python -I -c "import bot"'""", "python -I"),
        ("env -i python bot.py", "clears the environment"),
        ("/usr/bin/env - node bot.js", "clears the environment"),
        ("env -u NODE_OPTIONS node bot.js", "unsets NODE_OPTIONS"),
        ("unset PYTHONPATH; python bot.py", "unsets PYTHONPATH"),
        ("A=1 docker run -d bot", "docker"),
        ("sudo python bot.py", "sudo"),
        ("bun bot.ts", "bun"),
    ],
)
def test_without_isolation_a_command_that_would_lose_the_preload_is_refused(text, said):
    with pytest.raises(InputError, match=said):
        require_preload(BotCommand.parse(text))


@pytest.mark.parametrize(
    "text",
    [
        "python -u bot.py -I -E",
        "python -Wignore::ImportWarning -m bot -S",
        "python bot.py --engine docker",
        "HARNESS_UNGUARDED=1 bun bot.ts",
        "python 'unclosed",
    ],
)
def test_look_alikes_are_left_to_the_shell(text):
    assert require_preload(BotCommand.parse(text)) is None


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("python bot.py", None),
        ("source .venv/bin/activate && cd sub && KEY=1 python -m bot 2>&1", None),
        ("uv run bot.py", None),
        ("npm start", None),
        ("./python.sh", None),
        ("./console-script run", None),
        ("npm run fast", "bun does not load"),
        ("./bot", "`bot` is not Python or Node"),
        ("sh compiled.sh", "`bot` is not Python or Node"),
        ("java -jar bot.jar", "`java` is not Python or Node"),
        ("python setup.py && bash -c 'ruby bot.rb'", "`ruby` is not Python or Node"),
        ("node_modules/bun/bin/bun.exe bot.ts", "bun.exe does not load"),
        ("./isolated.sh", "python -I"),
        ("./endless.sh", "too deeply"),
    ],
)
def test_where_only_a_preload_can_contain_a_bot_it_must_be_python_or_node(text, said, tmp_path):
    files = {
        "package.json": '{"scripts": {"prestart": "tsc", "start": "node bot.js", "fast": "bun bot.ts"}}',
        "python.sh": "#!/bin/sh\n# don't use bun\nset -e\nexec python \\\n  bot.py\n",
        "compiled.sh": "./bot\n",
        "isolated.sh": "#!/usr/bin/env bash\npython -I bot.py\n",
        "endless.sh": "#!/bin/sh\n./endless.sh\n",
        "console-script": "#!/somewhere/bin/python3\n",
        "bot": "\x7fELF",
    }
    for name, content in files.items():
        (tmp_path / name).write_text(content)
    if said is None:
        assert require_python_or_node(BotCommand.parse(text), tmp_path) is None
    else:
        with pytest.raises(InputError, match=said) as caught:
            require_python_or_node(BotCommand.parse(text), tmp_path)
        assert "--no-isolate" in caught.value.fix
