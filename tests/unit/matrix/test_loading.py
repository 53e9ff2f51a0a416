import tomllib

import jsonschema
import pytest

from harness.core.values import Platform
from harness.errors import InputError
from harness.matrix.load import builtin_names, load_matrices, load_matrix, parse_matrix
from harness.matrix.resolve import Overrides, resolve
from harness.matrix.schema import json_schema
from harness.matrix.select import select, shard
from harness.matrix.templates import fill, fill_pattern, read_back
from tests.support import ROOT

SAMPLE = ROOT / "tests" / "fixtures" / "matrix" / "v1.toml"
REPLY = 'send = "x"\nexpect.reply = true'


def text_of(step=REPLY, head="", name="it"):
    return f'[[check]]\nname = "{name}"\n{head}\n[[check.step]]\n{step}\n'


@pytest.mark.parametrize(
    ("text", "line", "message"),
    [
        (text_of('send = "x"\nexpect.equal = "y"'), 6, "`equals`"),
        (text_of('send = "x"'), 1, "expects nothing"),
        (text_of('send = "x"\nexpect = {}'), 1, "expects nothing"),
        (text_of('send = "x"\nexpect.contains = []'), 1, "expects nothing"),
        (text_of('send = "x"\nexpect.contains = " "'), 6, "empty"),
        (text_of('send = "x"\nexpect.reply = false'), 6, "reply"),
        (text_of('send = "x"\nexpect.messages = 0'), 6, "silence"),
        (text_of('send = "x"\nexpect.silence = 0'), 6, "cannot be zero"),
        (text_of(f'{REPLY}\nexpect.silence = "1s"'), 7, "combined with `reply`"),
        (text_of(f'{REPLY}\nwait = "1s"'), 4, "one action"),
        (text_of(f'{REPLY}\ntimeout = "soon"'), 7, "not a duration"),
        (text_of('send = "{nonse}"\nexpect.reply = true'), 5, "Did you mean `nonce`"),
        (text_of("send = \"{id}\"\nexpect.matches = '(?P<id>.)'"), 5, "unknown variable"),
        (text_of("send = \"x\"\nexpect.matches = '(a'"), 6, "not a regular expression"),
        (text_of("send = \"x\"\nexpect.matches = '((a{999}){999}){999}'"), 6, "limit"),
        (text_of('click = "Go"\nexpect.reply = true'), 5, "first step"),
        (text_of(f"{REPLY}\noverlap = true"), 7, "last step"),
        (text_of(f"{REPLY}\nlane = 2"), 7, "lanes = 2"),
        (text_of('send = "x"\nexpect.attachment.sha256 = "ab"'), 6, "64 hex"),
        (text_of(head="where = []"), 3, "never run"),
        (text_of(head='where = "dms"'), 3, "dm"),
        (text_of() * 2, 8, "also named"),
        (f'[defaults]\nnever = "{{gone}}"\n{text_of()}', 2, "unknown variable"),
        (f"version = 2\n{text_of()}", 1, "Upgrade"),
    ],
)
def test_a_mistake_is_named_with_its_line(text, line, message):
    with pytest.raises(InputError) as raised:
        parse_matrix(text, "m.toml")
    assert f"m.toml:{line}" in str(raised.value)
    assert message in str(raised.value)


@pytest.mark.parametrize("path", ["../outside.txt", "secrets.toml", ".env", "link.txt"])
def test_a_matrix_cannot_attach_a_secret_or_a_file_from_elsewhere(tmp_path, path):
    (folder := tmp_path / "matrices").mkdir()
    for file in (tmp_path / "outside.txt", folder / "secrets.toml", folder / ".env"):
        file.write_text("private")
    (folder / "link.txt").symlink_to(tmp_path / "outside.txt")
    (folder / "m.toml").write_text(text_of(f'{REPLY}\nattach = "{path}"'))
    with pytest.raises(InputError, match="below the matrix's folder"):
        load_matrix(folder / "m.toml")


def test_a_folder_skips_symlinks_and_files_that_vanish(tmp_path, monkeypatch):
    for name in ("a", "gone"):
        (tmp_path / f"{name}.toml").write_text(text_of())
    (tmp_path / "link.toml").symlink_to(SAMPLE)

    def load_as_it_vanishes(path, variables, **options):
        if path.stem == "gone":
            path.unlink()
        return load_matrix(path, variables)

    monkeypatch.setattr("harness.matrix.load.load_matrix", load_as_it_vanishes)
    assert [matrix.name for matrix in load_matrices([tmp_path])] == ["a"]


def test_only_a_name_in_braces_is_special():
    values = {"a": "{b}.", "b": "no"}
    assert fill('{"k": {"n": 1}} {a} {{a}} { a }', values) == '{"k": {"n": 1}} {b}. {a} { a }'
    assert fill_pattern(r"\d{3}\p{L}{a}", values) == r"\d{3}\p{L}\{b\}\."
    assert read_back("say {x} and {x}, {b}", "@bot say k1 and k1, no", values) == {"x": "k1", "b": "no"}
    assert read_back("say {x} and {x}", "say k1 and k2", values) is None


def digest(text, **variables):
    return parse_matrix(text, "m.toml", variables).checks[0].digest


def test_a_digest_follows_meaning_and_not_layout():
    plain = text_of('send = "{a}"\nexpect.contains = "y"\ntimeout = 60') + '[vars]\na = "1"\nunused = "1"'
    same = plain.replace('"y"', '["y"] # note').replace("60", '"1m"').replace('unused = "1"', "")
    assert digest(plain) == digest(same) == digest(plain, a="2")
    changes = [
        plain.replace('"y"', '"z"'),
        plain.replace('a = "1"', 'a = "2"'),
        f"defaults.guards.secrets = false\n{plain}",
    ]
    assert digest(plain) not in map(digest, changes)


def test_a_step_beats_its_check_which_beats_the_defaults_and_a_flag_beats_all():
    text = '[defaults]\ntimeout = 1\nsettle = 2\nnever = "a"\n' + text_of(
        f"{REPLY}\nsettle = 4", 'timeout = 3\nnever = "b"'
    )
    check = parse_matrix(text, "m.toml").checks[0]
    spec = resolve(check, 0, {}, Overrides())
    assert (spec.timeout, spec.settle, spec.expect.never) == (3, 4, ("a", "b"))
    assert resolve(check, 0, {}, Overrides(settle=0)).settle == 0


def test_selection_by_name_cell_and_level_leaves_opt_in_checks_to_their_exact_name():
    text = text_of(name="a", head='where = ["dm", "channel"]') + text_of(name="b", head="level = 2")
    matrix = parse_matrix(text + text_of(name="risky", head="opt_in = true"), "m.toml")

    def chosen(*names, level=None):
        return [
            f"{cell.id.place}/{cell.id.check}" for cell in select([matrix], [Platform.DISCORD], names, level)
        ]

    assert chosen() == chosen("*") == ["dm/a", "group/a", "any/b"]
    assert chosen(level=1) == chosen("a") == ["dm/a", "group/a"]
    assert chosen("discord/group/a", "risky") == ["group/a", "any/risky"]


def test_shards_are_even_and_do_not_depend_on_order():
    ids = [cell.id for cell in select([load_matrix("agent")], list(Platform))]
    parts = [shard(ids, index, 3) for index in (1, 2, 3)]
    assert set().union(*parts) == set(ids)
    assert max(map(len, parts)) - min(map(len, parts)) <= 1
    assert shard(ids[::-1], 2, 3) == parts[1]


def test_the_schema_accepts_what_loads_and_refuses_a_typo():
    validator = jsonschema.Draft202012Validator(json_schema())
    for text in [SAMPLE.read_text(), *(load_matrix(name).text for name in builtin_names())]:
        validator.validate(tomllib.loads(text))
    assert "quiet" in json_schema()["$defs"]["Step"]["properties"]["settle"]["description"]
    assert not validator.is_valid(tomllib.loads(text_of('send = "x"\nexpect.equal = "y"')))


def test_a_version_1_matrix_opens_and_keeps_the_digests_that_proofs_are_bound_to():
    assert {check.name: check.digest[:16] for check in load_matrix(SAMPLE).checks} == {
        "everything": "41d770a68b3ab59f",
        "threads": "d05ddfd63154e888",
        "earlier": "6ab49f5ea3124396",
    }
