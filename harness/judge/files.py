"""Whether a downloaded file is the expected one."""

from dataclasses import replace
from fnmatch import fnmatchcase

from harness.core.reasons import Reason
from harness.core.run_events import Downloaded
from harness.core.values import Attachment
from harness.judge.verdict import Finding
from harness.matrix.model import ExpectedFile

_ALIASES = {
    "audio/x-wav": "audio/wav",
    "audio/wave": "audio/wav",
    "audio/vnd.wave": "audio/wav",
    "audio/mp3": "audio/mpeg",
    "audio/x-flac": "audio/flac",
    "audio/x-m4a": "audio/mp4",
    "audio/opus": "audio/ogg",
    "image/jpg": "image/jpeg",
}
# Types whose bytes can be recognised. A file that only says it is one of these is not believed.
_RECOGNISABLE = frozenset(
    [
        "image/png",
        "image/jpeg",
        "image/gif",
        "image/webp",
        "image/svg+xml",
        "image/bmp",
        "image/tiff",
        "audio/wav",
        "audio/mpeg",
        "audio/ogg",
        "audio/flac",
        "audio/mp4",
        "video/mp4",
        "video/webm",
        "application/pdf",
        "application/zip",
        "application/gzip",
    ]
)
# These hold other formats, so the declared type says more than the bytes do.
_CONTAINERS = frozenset({"", "application/zip", "application/gzip"})
_SAME_BYTES = ({"audio/mp4", "video/mp4"}, {"audio/ogg", "video/ogg"}, {"audio/webm", "video/webm"})


def _canonical(media_type: str) -> str:
    bare = media_type.partition(";")[0].strip().lower()
    return _ALIASES.get(bare, bare)


def real_type(file: Attachment, download: Downloaded) -> str:
    declared, sniffed = _canonical(file.content_type), download.sniffed_type
    if {declared, sniffed} in _SAME_BYTES:
        return declared
    believed = declared and declared not in _RECOGNISABLE and declared != "application/octet-stream"
    is_text = not sniffed and "\x00" not in download.head
    if is_text and declared.startswith(("image/", "audio/", "video/")):
        return "text/plain"
    if sniffed in _CONTAINERS and believed:
        return declared
    return sniffed or ("application/octet-stream" if "\x00" in download.head else "text/plain")


def describe(wanted: ExpectedFile) -> str:
    parts = [f"{key} {value!r}" for key, value in wanted if value and key != "contains"]
    parts += [f"containing {text!r}" for text in wanted.contains]
    return "a file" + (f" with {', '.join(parts)}" if parts else "")


def name_fits(wanted: ExpectedFile, file: Attachment) -> bool:
    # Discord turns the spaces in a file's name into underscores.
    name = wanted.name or "*"
    return fnmatchcase(file.name, name) or fnmatchcase(file.name, name.replace(" ", "_"))


def mismatch(wanted: ExpectedFile, file: Attachment, download: Downloaded) -> Finding | None:
    def found(actual: str, reason: Reason = Reason.ATTACHMENT_MISMATCH) -> Finding:
        return Finding(reason, describe(wanted), f"{file.name!r}: {actual}", "attachment")

    if not name_fits(wanted, file):
        return found("another name")
    if download.problem:
        return found(download.cause, download.problem)
    if wanted.sha256 and wanted.sha256 != download.sha256:
        return found(f"{download.size} bytes with SHA-256 {download.sha256}")
    if download.size < (wanted.min_size or (0 if wanted.sha256 else 1)):
        fix = None if download.size else "Flush and rewind the file before uploading it."
        return replace(found(f"{download.size} bytes"), fix=fix)
    if wanted.type and not fnmatchcase(actual := real_type(file, download), _pattern(wanted.type)):
        return found(f"its bytes are {actual}")
    for text in wanted.contains:
        known = True if text in download.head else (download.searched or {}).get(text)
        if known is None and not download.whole:
            return found("the transcript has only the start of this file", Reason.NOT_RECORDED)
        if not known:
            return found(f"{download.size} bytes that begin {download.head[:120]!r}")
    return None


def _pattern(wanted: str) -> str:
    return _canonical(wanted) if "/" in wanted else f"{wanted}/*"
