"""Templates, matrices and transcripts: any input gives a result or an `InputError`."""

import copy
import fnmatch
import json
import os
import re
import tomllib
from contextlib import suppress

import anyio
import pytest
import tomlkit
from hypothesis import example, given, settings
from hypothesis import strategies as st

from harness.core.values import Platform
from harness.errors import InputError
from harness.matrix import templates
from harness.matrix.load import parse_matrix
from harness.matrix.resolve import Overrides, Unresolved, resolve
from harness.matrix.select import select
from harness.report import terminal
from harness.report.summary import summary
from harness.run.replay import replay
from tests.chaos.rounds import Round, play_all
from tests.support import ROOT

thorough = settings(max_examples=int(os.environ.get("FUZZ_EXAMPLES", "100")))


def joined(*pieces):
    return st.lists(st.sampled_from(pieces) | st.characters(codec="utf-8"), max_size=8).map("".join)


TEXTS = joined(
    *"{}\\()[]*+?|^$ \n\0",
    *("{a}", "{nonce}", "{{a}}", "{n}", "{nope}", "(?P<a>", "(?i)", "(?x)", r"\p{L}", "{99999999999}", "1s"),
)
VALUES = st.one_of(
    TEXTS,
    st.sampled_from([0, -1, 1, 2, 33, 2**63 - 1, 0.5, 1e308, float("inf"), float("nan"), True, False]),
    st.sampled_from(["", "all", "any", "dm", "0s", "{quiet}", [], {}, [[]], [{}], [""], {"min": 0}]),
)


@thorough
@given(TEXTS, TEXTS)
def test_a_value_is_never_read_as_a_template_a_pattern_or_a_glob(text, value):
    variables = dict.fromkeys(templates.names(text), value)
    marked = templates.fill(text, dict.fromkeys(variables, "\ud800"))
    assert templates.fill(text, variables) == marked.replace("\ud800", value)
    assert re.fullmatch(templates.fill_pattern("<{a}>", {"a": value}), f"<{value}>")
    glob = templates.fill_glob("<{a}>", {"a": value})
    assert fnmatch.fnmatchcase(f"<{value}>", glob) and not fnmatch.fnmatchcase(f"<{value}x>", glob)


@thorough
@given(TEXTS)
def test_the_names_that_a_template_lists_are_all_that_it_needs(text):
    assert set(templates.fill_pattern(text, dict.fromkeys(templates.names(text, pattern=True), ""))) <= set(
        text
    )


@thorough
@example(" seed {nonce}", "")
@given(TEXTS, st.sampled_from(["", "@bot ", "<@1> "]))
def test_a_prompt_as_the_platform_trims_it_is_read_back(template, address):
    values = dict.fromkeys(templates.names(template), "k3y")
    sent = (address + templates.fill(template, values)).strip()
    assert templates.read_back(template, sent, {}) is not None


def places(value, path=()):
    inner = value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()
    return [path] * bool(path) + [found for key, each in inner for found in places(each, (*path, key))]


def damage(data, document, keys=(), values=VALUES):
    """Change, drop or add a value or two, anywhere in it."""
    document = copy.deepcopy(document)
    for _ in range(data.draw(st.integers(1, 2))):
        if not (found := places(document)):
            break
        *way, last = data.draw(st.sampled_from(found))
        parent = document
        for key in way:
            parent = parent[key]
        change = data.draw(st.sampled_from(["set", "set", "drop", "add"]))
        if change == "add" and keys and isinstance(parent, dict):
            last = data.draw(st.sampled_from(keys))
        if change == "drop":
            with suppress(LookupError):
                del parent[last]
        else:
            parent[last] = copy.deepcopy(data.draw(values))
    return document


def one_check_matrices():
    for path in sorted((ROOT / "matrices").glob("*.toml")):
        matrix = tomllib.loads(path.read_text(encoding="utf-8"))
        yield from (matrix | {"check": [check]} for check in matrix["check"])


MATRICES = list(one_check_matrices())
KEYS = sorted({key for matrix in MATRICES for path in places(matrix) for key in path if isinstance(key, str)})


def load_and_plan(text):
    with suppress(InputError):
        matrix = parse_matrix(text, "fuzz.toml")
        for check in matrix.checks:
            assert re.fullmatch("[0-9a-f]{64}", check.digest)
            for index in range(len(check.steps)):
                with suppress(Unresolved):
                    spec = resolve(check, index, {**check.variables, "nonce": "n0nceabcde"}, Overrides())
                    assert 0 <= spec.timeout + spec.settle + spec.window < float("inf")
        select([matrix], tuple(Platform), (), None)


@thorough
@given(st.data())
def test_a_matrix_with_a_wrong_value_loads_or_is_refused(data):
    matrix = data.draw(st.sampled_from(MATRICES))
    if data.draw(st.booleans()):
        matrix = matrix | {"check": damage(data, matrix["check"], KEYS)}
    else:
        matrix = damage(data, matrix, KEYS)
    load_and_plan(tomlkit.dumps(matrix))


@thorough
@given(st.data())
def test_a_matrix_with_a_slip_of_the_keyboard_loads_or_is_refused(data):
    text = tomlkit.dumps(data.draw(st.sampled_from(MATRICES)))
    at, cut = data.draw(st.integers(0, len(text))), data.draw(st.integers(0, 9))
    load_and_plan(text[:at] + data.draw(joined(*"\"'=.,[]{}#\n\r\\", '"""')) + text[at + cut :])


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    folder = tmp_path_factory.mktemp("recorded")
    anyio.run(play_all, [Round("discord", "cut_at_edit", 0, 8)], folder, 1)
    (path,) = folder.glob("*/.harness/runs/*/*.jsonl")
    return path


def opened(path):
    return path.with_name("damaged.jsonl"), [json.loads(line) for line in path.read_text().splitlines()]


def replay_and_show(path, lines):
    path.write_text("".join(json.dumps(line) + "\n" for line in lines))
    with suppress(InputError):
        header, cells = replay(path, (), {}, Overrides())
        terminal.cell_lines(cells)
        [terminal.failure(cell, "") for cell in cells if cell.reason]
        return json.dumps(summary("passed", header.environment, cells, (), header.run), allow_nan=False)


@thorough
@given(st.data())
def test_a_transcript_with_a_wrong_value_is_judged_or_refused(recorded, data):
    path, lines = opened(recorded)
    at = data.draw(st.integers(0, len(lines) - 1))
    lines[at] = damage(data, lines[at], values=VALUES | st.none() | st.just(10**400))
    replay_and_show(path, lines)


@thorough
@given(st.data())
def test_a_transcript_with_a_line_lost_doubled_or_moved_is_judged_or_refused(recorded, data):
    path, lines = opened(recorded)
    line = lines.pop(data.draw(st.integers(0, len(lines) - 1)))
    for at in data.draw(st.lists(st.integers(0, len(lines)), max_size=2)):
        lines.insert(at, line)
    replay_and_show(path, lines)


def test_a_transcript_is_refused_wherever_it_is_cut_short(recorded):
    path, lines = opened(recorded)
    assert replay_and_show(path, lines)
    assert not any(replay_and_show(path, lines[:length]) for length in range(len(lines)))


@pytest.mark.parametrize(
    ("event", "key", "value"),
    [
        *(("StrandBegan", "at", at) for at in (float("nan"), 1e308, 10**400, -1)),
        ("RunEnded", "at", 0),
        ("StepBegan", "step", 1),
    ],
    ids=lambda value: str(value)[:12],
)
def test_a_transcript_whose_times_or_steps_are_out_of_order_is_refused(recorded, event, key, value):
    path, lines = opened(recorded)
    next(line for line in lines if line.get("event") == event)[key] = value
    assert replay_and_show(path, lines) is None
