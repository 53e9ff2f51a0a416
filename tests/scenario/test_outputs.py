"""Each command that writes a file replaces its own earlier output, and never a file of the user's."""

import io
import zipfile
from pathlib import Path

import pytest

from harness import recorder
from harness.app.fuzz.search import as_matrix
from harness.authoring.saving import save
from harness.errors import InputError
from harness.files import outputs
from tests.support import ROOT, harness
from tests.unit.evidence.desk import Desk, cell

FIXTURES = ROOT / "tests" / "fixtures"
PAGE = b"<!doctype html><title>Our harness report: sales</title>"
PYTESTS_JUNIT = b'<?xml version="1.0" encoding="utf-8"?><testsuites name="pytest tests"></testsuites>'
RUN = ("telegram", "--sandbox", "--bot-cmd", "touch started")


def users_zip():
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        archive.writestr(zipfile.ZipInfo("versions.json"), "{}")
    return buffer.getvalue()


@pytest.fixture
def desk(tmp_path):
    desk = Desk(tmp_path)
    desk.prove(cell())
    return desk


@pytest.mark.parametrize(
    ("command", "name", "content"),
    [
        (("report",), "report.html", PAGE),
        (("report", "--format", "markdown"), "report.md", b"## Sales\n"),
        (("report", "--transcript", "-o", "notes.html"), "notes.html", PAGE),
        (("proofs", "bundle", "-o", "backup.zip"), "backup.zip", users_zip()),
        (("proofs", "bundle", "-o", "backup.tgz"), "backup.tgz", b"\x1f\x8b cut short"),
        (("fuzz", "--sandbox"), "found.toml", b"version = 1\n"),
        ((*RUN, "--junit", "junit.xml"), "junit.xml", PYTESTS_JUNIT),
        ((*RUN, "--result-path", "package.json"), "package.json", b'{"name": "bot"}'),
        ((*RUN, "--proof-path", "media.json"), "media.json", b'{"proof_object": "lemon.media"}'),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_users_file_is_refused_before_any_work(desk, command, name, content):
    (desk.root / name).write_bytes(content)
    done = desk.run(*command)
    assert done.code == 2
    assert f"{name} is not" in done.err
    assert "would be overwritten" in done.err
    assert (desk.root / name).read_bytes() == content
    assert not (desk.root / "proofs" / "sandbox").exists()


def test_a_link_to_a_users_file_is_refused(desk):
    (desk.root / "index.html").write_bytes(PAGE)
    (desk.root / "report.html").symlink_to("index.html")
    assert desk.run("report").code == 2
    assert (desk.root / "index.html").read_bytes() == PAGE


@pytest.mark.parametrize("name", ["out.html", "out.md", "out.zip", "out.tar.gz", "out.tar"])
def test_an_empty_file_and_an_earlier_report_or_bundle_are_replaced(desk, name):
    command = ("report",) if name.endswith((".html", ".md")) else ("proofs", "bundle")
    path = desk.root / name
    path.touch()
    assert desk.run(*command, "-o", name).code == 0
    first = path.read_bytes()
    desk.prove(cell())
    assert desk.run(*command, "-o", name).code == 0
    assert path.read_bytes() not in (b"", first)


def test_what_a_run_writes_may_be_replaced_by_the_next_and_markdown_is_appended(tmp_path):
    written = {
        "--junit": outputs.JUNIT,
        "--result-path": outputs.LEMON_RESULT,
        "--proof-path": outputs.LEMON_PROOF,
    }
    (tmp_path / "summary.md").write_text("Another step's summary\n")
    paths = [word for flag in written for word in (flag, flag.lstrip("-"))]
    run = ("telegram", "--sandbox", "--matrix", "smoke", "--level", "1", "--settle", "100ms")
    assert harness(*run, *paths, "--markdown", "summary.md", cwd=tmp_path).code == 0
    assert (tmp_path / "summary.md").read_text().startswith("Another step's summary\n## harness: passed")
    for flag, output in written.items():
        assert output.recognises((tmp_path / flag.lstrip("-")).read_bytes()), flag
    for name in ("private.html", "private.md"):
        assert harness("report", "--transcript", "-o", name, cwd=tmp_path).code == 0
        assert outputs.REPORT.recognises((tmp_path / name).read_bytes()), name


def test_what_fuzz_and_earlier_releases_wrote_may_be_replaced():
    assert outputs.FUZZ_MATRIX.recognises(as_matrix([], "found").encode())
    assert outputs.LEMON_RESULT.recognises((FIXTURES / "lemon" / "result-v1.json").read_bytes())
    assert outputs.LEMON_PROOF.recognises((FIXTURES / "lemon" / "flat-proof.json").read_bytes())


def test_init_keeps_every_file_and_key_that_exists(desk):
    mine = {"secrets.toml": "# mine\n", "matrices/starter.toml": "# mine\n", ".gitignore": "mine\n"}
    mine[".github/workflows/harness.yml"] = "# mine\n"
    for name, text in mine.items():
        (desk.root / name).parent.mkdir(parents=True, exist_ok=True)
        (desk.root / name).write_text(text)
    before = {path: path.read_bytes() for path in desk.root.rglob("*") if path.is_file()}
    assert desk.root / ".harness" / "signing.key" in before
    assert desk.run("init", "--github", "--bot-cmd", "python bot.py").code == 0
    assert desk.run("proofs", "key").code == 0
    assert (desk.root / ".gitignore").read_bytes().startswith(before.pop(desk.root / ".gitignore"))
    assert {path: path.read_bytes() for path in before} == before


def test_a_recorded_check_is_not_saved_into_a_file_that_is_no_matrix(tmp_path):
    (tmp_path / "settings.toml").write_text("[database]\nport = 5432\n")
    check = '[[check]]\nname = "ping"\n[[check.step]]\nsend = "ping"\nexpect.contains = "pong"\n'
    assert save(tmp_path, "new.toml", check, {}, {}) == Path("new.toml")
    with pytest.raises(InputError, match="cannot be added"):
        save(tmp_path, "settings.toml", check, {}, {})
    assert (tmp_path / "settings.toml").read_text() == "[database]\nport = 5432\n"


def test_the_click_recorder_replaces_only_a_click_record(tmp_path):
    path, record = tmp_path / "click.json", {"proof_object": recorder.PROOF_OBJECT, "version": "new"}
    path.write_bytes((FIXTURES / "click_record" / "lemon.json").read_bytes())
    recorder._write(path, record)
    assert '"new"' in path.read_text()
    path.write_text('{"users": []}')
    with pytest.raises(FileExistsError):
        recorder._write(path, record)
    assert path.read_text() == '{"users": []}'
