import codecs
import os
import stat

import pytest
from hypothesis import given
from hypothesis import strategies as st

from harness.errors import InputError
from harness.files import atomic
from harness.files.home import private_dir
from harness.files.problems import FileError
from harness.files.text import decode, read_text

TEXT = 'name = "café 日本語 🙂"\n\nsend = "x"\n'


@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r", "\r\r\n"])
@pytest.mark.parametrize(
    ("mark", "encoding"),
    [
        (b"", "utf-8"),
        (codecs.BOM_UTF8, "utf-8"),
        (codecs.BOM_UTF16_LE, "utf-16-le"),
        (codecs.BOM_UTF16_BE, "utf-16-be"),
        (b"", "utf-16-le"),
        (b"", "utf-16-be"),
        (codecs.BOM_UTF32_LE, "utf-32-le"),
    ],
)
def test_every_way_of_saving_reads_the_same(mark, encoding, ending):
    assert decode(mark + TEXT.replace("\n", ending).encode(encoding), "f") == TEXT


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ('a = 1\r\nb = "café"'.encode("cp1252"), "f:2: .*legacy encoding"),
        (b"first = 1\n" + "b = 2\r\n".encode("utf-16-le"), "f:2: .*mixes"),
        ("a = 1\nb".encode("utf-16")[:-1], "f:2: .*UTF-16.*cut short"),
    ],
)
def test_a_doubtful_encoding_gets_its_line_and_cause(data, message):
    with pytest.raises(FileError, match=message):
        decode(data, "f")


@given(st.binary() | st.builds(lambda mark, rest: mark + rest, st.just(codecs.BOM_UTF16_LE), st.binary()))
def test_any_bytes_are_read_or_refused(data):
    try:
        text = decode(data, "f")
    except FileError as error:
        assert error.problems[0].line >= 1
    else:
        assert not set(text) & {"\r", "\0"}


def test_what_is_not_a_small_regular_file_is_refused_by_name(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    (tmp_path / "loop").symlink_to("loop")
    with open(tmp_path / "huge", "wb") as file:
        file.truncate(2**32)
    for name, cause in {
        "pipe": "pipe",
        "/dev/zero": "device",
        ".": "folder",
        "gone": "no such file",
        "loop": "cannot be read",
        "huge": "limit of 2 MiB",
    }.items():
        with pytest.raises(FileError, match=cause):
            read_text(tmp_path / name)


def test_a_file_of_exactly_the_limit_is_read(tmp_path):
    (tmp_path / "f").write_text("12345")
    assert read_text(tmp_path / "f", limit=5) == "12345"


@pytest.mark.parametrize("hard_links", [True, False])
def test_create_never_replaces(tmp_path, monkeypatch, hard_links):
    def unsupported(*_):
        raise PermissionError(1, "no hard links here")

    if not hard_links:
        monkeypatch.setattr(os, "link", unsupported)
    atomic.create(tmp_path / "f", b"first", 0o600)
    with pytest.raises(FileExistsError):
        atomic.create(tmp_path / "f", b"second")
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [b"first"]
    assert stat.S_IMODE((tmp_path / "f").stat().st_mode) == 0o600


def test_a_full_disk_leaves_the_old_file_and_names_it(tmp_path, monkeypatch):
    def full(_):
        raise OSError(28, "No space left on device")

    (tmp_path / "f").write_bytes(b"old")
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(OSError, match="No space") as caught:
        atomic.replace(tmp_path / "f", b"new")
    assert caught.value.filename == str(tmp_path / "f")
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [b"old"]


def test_replace_writes_through_a_link(tmp_path):
    (tmp_path / "real").write_bytes(b"old")
    (tmp_path / "link").symlink_to("real")
    atomic.replace(tmp_path / "link", b"new")
    assert (tmp_path / "link").is_symlink()
    assert (tmp_path / "real").read_bytes() == b"new"


def test_the_private_folder_is_closed_and_ignores_itself(tmp_path):
    (tmp_path / ".harness").mkdir(0o755)
    folder = private_dir(tmp_path)
    assert stat.S_IMODE(folder.stat().st_mode) == 0o700
    assert (folder / ".gitignore").read_text() == "*\n"


def test_a_file_in_the_private_folders_place_is_named(tmp_path):
    (tmp_path / ".harness").touch()
    with pytest.raises(InputError, match="in the way"):
        private_dir(tmp_path)
