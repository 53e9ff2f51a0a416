"""A call's parameters, from any of the three kinds of body that the Bot API accepts."""

import json
from email.parser import HeaderParser
from email.utils import collapse_rfc2231_value
from typing import Any
from urllib.parse import parse_qsl, unquote

from harness.sandbox.telegram.botapi.call import Upload
from harness.sandbox.telegram.media import MIB
from harness.sandbox.telegram.refusals import TelegramError

UPLOAD_LIMIT = 50 * MIB

Body = tuple[dict[str, Any], dict[str, Upload]]


def read_body(content_type: str, data: bytes) -> Body:
    header = HeaderParser().parsestr(f"Content-Type: {content_type}")
    kind = header.get_content_type()
    if not data:
        return {}, {}
    if kind == "multipart/form-data":
        return _multipart(data, header.get_boundary() or "")
    if kind == "application/x-www-form-urlencoded":
        return dict(parse_qsl(_text(data), keep_blank_values=True, errors="surrogateescape")), {}
    if kind != "application/json":
        return {}, {}
    try:
        values = json.loads(_text(data), strict=False)
    except (ValueError, RecursionError):
        raise TelegramError("can't parse JSON object") from None
    if not isinstance(values, dict):
        return {}, {}
    # The real server keeps the source text of each value, so null is a word and not an absence.
    return {name: "null" if value is None else value for name, value in values.items()}, {}


def _text(data: bytes) -> str:
    return data.decode(errors="surrogateescape")


def _multipart(data: bytes, boundary: str) -> Body:
    # Split by hand: aiohttp's reader refuses the unquoted names and bare headers that Node libraries write.
    values: dict[str, Any] = {}
    uploads = {}
    for part in (b"\r\n" + data).split(b"\r\n--" + boundary.encode(errors="replace"))[1:-1]:
        head, _, content = part.partition(b"\r\n\r\n")
        headers = HeaderParser().parsestr(head.decode(errors="replace").lstrip())
        name = collapse_rfc2231_value(headers.get_param("name", "", "content-disposition"))
        if (file_name := headers.get_filename()) is None:
            values[name] = _text(content)
        elif len(content) > UPLOAD_LIMIT:
            raise TelegramError("", 413)
        else:
            uploads[name] = Upload(unquote(file_name).replace("\\", "/").rpartition("/")[2], content)
    return values, uploads
