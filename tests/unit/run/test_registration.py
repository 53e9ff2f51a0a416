import copy
import json

import pytest

from harness.errors import InputError
from harness.run.slash.registration import compare, parse_schemas, read_expected

ORDER = {
    "name": "order",
    "description": "Orders",
    "options": [
        {
            "type": 1,
            "name": "place",
            "description": "Place one",
            "options": [
                {"type": 4, "name": "count", "description": "How many", "required": True, "min_value": 1},
                {"type": 3, "name": "size", "description": "Size", "choices": [{"name": "S", "value": "s"}]},
            ],
        }
    ],
}


def as_registered(schema):
    return copy.deepcopy(schema) | {"id": "1", "version": "2", "type": 1, "default_member_permissions": None}


def test_what_discord_adds_and_leaves_out_is_no_difference():
    schema = copy.deepcopy(ORDER) | {"nsfw": False}
    schema["options"][0]["options"][1]["required"] = False
    found = compare(parse_schemas(schema, "x"), [as_registered(ORDER), {"name": "ping", "type": 1}])
    assert (found.differences, found.others) == ((), ("/ping",))


def test_every_difference_from_a_schema_is_shown():
    registered = as_registered(ORDER)
    options = registered["options"][0]["options"]
    options[0] |= {"type": 3, "required": False}
    options[1]["name"] = "colour"
    assert compare(parse_schemas([ORDER, "ping"], "x"), [registered]).differences == (
        "/order place count: type is string, expected integer",
        "/order place count: required is false, expected true",
        "/order place size is not registered",
        "/order place colour is registered, but not in the schema",
        "/ping is not registered",
    )


def test_a_context_menu_command_does_not_stand_in_for_a_slash_command():
    assert compare(read_expected("order"), [{"name": "order", "type": 3}]).differences


def test_names_may_reach_into_subcommands():
    found = compare(read_expected("/Order  place, /order cancel,"), [as_registered(ORDER)])
    assert found.differences == ("/order cancel is not registered",)


@pytest.mark.parametrize(
    "content",
    [
        b"ping\r\n/order  # the shop\r\n",
        "ping, order".encode("utf-16"),
        b'\xef\xbb\xbf["ping", "order"]',
        json.dumps({"commands": [{"name": "ping"}, ORDER]}).encode(),
    ],
)
def test_a_file_holds_names_or_schemas(tmp_path, content):
    (tmp_path / "commands").write_bytes(content)
    assert [command.name for command in read_expected(str(tmp_path / "commands"))] == ["ping", "order"]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("[]", "lists no commands"),
        ("", "not valid JSON"),
        ('[{"name": "a"},\n]', "not valid JSON"),
        ("[" * 100_000, "too deeply"),
        ("[7]", "has no `name`"),
        ('[{"name": "a"}, {"name": "a"}]', "/a is there twice"),
        ('{"name": "a", "options": {}}', "not a list of objects"),
        ('{"name": "a", "options": [{"name": "b", "type": "string"}]}', "`type` of /a b is not a number"),
    ],
    ids=lambda value: value[:20],
)
def test_a_bad_file_is_refused_with_its_cause(tmp_path, content, cause):
    (tmp_path / "commands.json").write_text(content)
    with pytest.raises(InputError, match=cause):
        read_expected(str(tmp_path / "commands.json"))


@pytest.mark.parametrize("argument", ["", ",", "comands.json", "config/commands"])
def test_nothing_and_a_mistyped_path_are_not_taken_for_names(argument):
    with pytest.raises(InputError):
        read_expected(argument)
