import pytest

from harness.config.isolation import Address, Isolation, parse_address
from harness.config.project import load_project
from harness.errors import InputError


@pytest.mark.parametrize(
    ("typed", "address"),
    [
        ("api.openai.com", Address("api.openai.com")),
        (" API.OpenAI.com. ", Address("api.openai.com")),
        ("https://api.openai.com/v1", Address("api.openai.com")),
        ("*.amazonaws.com", Address("*.amazonaws.com")),
        ("bücher.example", Address("xn--bcher-kva.example")),
        ("localhost:5432", Address("localhost", 5432)),
        ("127.0.0.1:5432", Address("localhost", 5432)),
        ("[::1]:5432", Address("localhost", 5432)),
        ("postgres://me:word@db:5432/shop", Address("db", 5432)),
        ("192.0.2.7:6379", Address("192.0.2.7", 6379)),
        ("/run/postgresql/.s.PGSQL.5432", Address("/run/postgresql/.s.PGSQL.5432")),
    ],
)
def test_a_host_is_read_as_people_type_it(typed, address):
    assert parse_address(typed) == address
    assert parse_address(str(address)) == address


@pytest.mark.parametrize(
    ("typed", "said"),
    [
        ("localhost", "name the port too"),
        ("redis://cache", "name the port too"),
        ("*", "not a host"),
        ("", "not a host"),
        ("5432", "not a host"),
        (5432, "not a host"),
        ("a.example, b.example", "not a host"),
        ("db:99999", "not a host and a port"),
        ("[2001:db8::1]:443", "give the host's name"),
    ],
)
def test_what_is_no_host_is_refused(typed, said):
    with pytest.raises(ValueError, match=said):
        parse_address(typed)


def test_a_host_with_no_port_is_allowed_on_the_ports_of_the_web():
    isolation = Isolation().with_flags(["api.example", "*.cdn.example:8443"], False)
    asked = [("api.example", 443), ("api.example", 80), ("a.b.cdn.example", 8443)]
    assert all(isolation.allows(*each) for each in asked)
    others = [("api.example", 22), ("x.api.example", 443), ("evilcdn.example", 8443), ("a.cdn.example", 443)]
    assert not any(isolation.allows(*each) for each in others)


def test_the_settings_come_from_the_file_and_the_flags_add_to_them(tmp_path):
    (tmp_path / "harness.toml").write_text(
        '[sandbox]\nallow_hosts = "localhost:5432"\nkeep_writes = [\'logs\\\']\nstart_timeout = "2m"\n'
    )
    project = load_project(tmp_path)
    assert (project.start_timeout, project.keep_writes, project.isolation.enabled) == (120, ("logs/",), True)
    flagged = project.isolation.with_flags(["api.example"], True)
    assert (list(map(str, flagged.allow_hosts)), flagged.enabled) == (
        ["localhost:5432", "api.example"],
        False,
    )


def test_a_bad_host_names_its_line_or_its_flag(tmp_path):
    (tmp_path / "harness.toml").write_text('[sandbox]\nallow_hosts = ["localhost"]\n')
    with pytest.raises(InputError, match=r"harness.toml:2.*name the port too"):
        load_project(tmp_path)
    with pytest.raises(InputError, match="--allow-host: this is not a host"):
        Isolation().with_flags(["*"], False)
