"""Reading a body or a query as Discord does: lenient about types, strict about limits, 50035 with a path."""

import re
from collections.abc import Collection, Iterator
from datetime import UTC, datetime
from typing import TypeVar

from harness.sandbox.discord.errors import ApiError, Code, Json

T = TypeVar("T")

_BOOLEANS = {"true": True, "1": True, "false": False, "0": False}
_WEB = ("http", "https")


def present(**fields: object) -> Json:
    """The fields that have a value."""
    return {key: value for key, value in fields.items() if value is not None}


class Form:
    """One object of a request. Each reader gives None for a field that is absent or null."""

    def __init__(self, data: object, path: tuple[str, ...] = ()) -> None:
        self._path = path
        if not isinstance(data, dict):
            raise self.invalid("", "DICT_TYPE_CONVERT", "Only dictionaries may be used in a DictType")
        self.data: Json = data

    @classmethod
    def of_list(cls, items: object, path: tuple[str, ...] = ()) -> "Form":
        """A list, keyed by position as Discord's errors are."""
        if not isinstance(items, list):
            raise cls({}, path).invalid("", "LIST_TYPE_CONVERT", "Only iterables may be used in a ListType")
        return cls({str(index): item for index, item in enumerate(items)}, path)

    def __contains__(self, key: str) -> bool:
        return key in self.data

    def __iter__(self) -> Iterator[str]:
        return iter(self.data)

    def invalid(self, key: str, code: str, message: str) -> ApiError:
        path = (*self._path, key) if key else self._path
        errors: Json = {"_errors": [{"code": code, "message": message}]}
        for step in reversed(path):
            errors = {step: errors}
        return ApiError(Code.INVALID_FORM, f"{'.'.join(path) or 'body'}: {message}", errors)

    def need(self, key: str, value: T | None) -> T:
        if value is None or value == "":
            raise self.invalid(key, "BASE_TYPE_REQUIRED", "This field is required")
        return value

    def _check_length(self, key: str, length: int, least: int, most: int) -> None:
        if least and not least <= length <= most:
            raise self.invalid(key, "BASE_TYPE_BAD_LENGTH", f"Must be between {least} and {most} in length.")
        if length > most:
            raise self.invalid(key, "BASE_TYPE_MAX_LENGTH", f"Must be {most} or fewer in length.")

    def text(self, key: str, most: int, least: int = 0) -> str | None:
        value = self.data.get(key)
        if value is None:
            return None
        if isinstance(value, dict | list):
            raise self.invalid(key, "STRING_TYPE_CONVERT", f'Could not interpret "{value}" as string.')
        self._check_length(key, len(str(value)), least, most)
        # Half of a surrogate pair, left by a split in UTF-16 units, is not passed on.
        return re.sub("[\ud800-\udfff]", "\ufffd", str(value))

    def need_text(self, key: str, most: int, least: int = 1) -> str:
        self.need(key, self.data.get(key))
        return self.need(key, self.text(key, most, least))

    def number(self, key: str) -> float | None:
        value = self.data.get(key)
        if value is not None and (type(value) not in (int, float) or not abs(value) <= 2**53):
            raise self.invalid(key, "NUMBER_TYPE_COERCE", f'Value "{value}" is not float.')
        return value

    def integer(self, key: str, least: int = 0, most: int = 2**63 - 1, kind: str = "int") -> int | None:
        value = self.data.get(key)
        if value is None:
            return None
        if isinstance(value, float) and value.is_integer():
            value = int(value)
        if not re.fullmatch(r"-?[0-9]{1,20}", str(value)):
            raise self.invalid(key, "NUMBER_TYPE_COERCE", f'Value "{value}" is not {kind}.')
        if int(value) < least:
            raise self.invalid(
                key, "NUMBER_TYPE_MIN", f"{kind} value should be greater than or equal to {least}."
            )
        if int(value) > most:
            raise self.invalid(
                key, "NUMBER_TYPE_MAX", f"{kind} value should be less than or equal to {most}."
            )
        return int(value)

    def snowflake(self, key: str) -> int | None:
        return self.integer(key, kind="snowflake")

    def need_snowflake(self, key: str) -> int:
        return self.need(key, self.snowflake(key))

    def choice(self, key: str, choices: Collection[int]) -> int | None:
        value = self.integer(key, least=-(2**63))
        if value is not None and value not in choices:
            raise self.invalid(key, "BASE_TYPE_CHOICES", f"Value must be one of {tuple(choices)}.")
        return value

    def need_choice(self, key: str, choices: Collection[int]) -> int:
        return self.need(key, self.choice(key, choices))

    def flag(self, key: str) -> bool | None:
        value = self.data.get(key)
        if value is not None and str(value).lower() not in _BOOLEANS:
            raise self.invalid(key, "BOOLEAN_TYPE_CONVERT", "Must be either true or false.")
        return None if value is None else _BOOLEANS[str(value).lower()]

    def url(self, key: str, schemes: tuple[str, ...] = _WEB, most: int = 2048) -> str | None:
        value = self.text(key, most)
        if not value:
            return None
        scheme = value.partition(":")[0].lower()
        if scheme not in schemes:
            words = f'Scheme "{scheme}" is not supported. Scheme must be one of {schemes}.'
            raise self.invalid(key, "URL_TYPE_INVALID_SCHEME", words)
        if not re.match(r"attachment://.|\w+://[^\s/]+(/|$)", value):
            raise self.invalid(key, "URL_TYPE_INVALID_URL", "Not a well formed URL.")
        return value

    def time(self, key: str) -> float | None:
        value = self.text(key, 64)
        if value is None:
            return None
        try:
            moment = datetime.fromisoformat(value)
            seconds = moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
            # The way back fails for the very first and last moments, which could never be shown again.
            return datetime.fromtimestamp(seconds, UTC).timestamp()
        except (ValueError, OverflowError):
            words = f"Could not parse {value}. Should be ISO8601."
            raise self.invalid(key, "DATE_TIME_TYPE_PARSE", words) from None

    def child(self, key: str) -> "Form | None":
        value = self.data.get(key)
        return None if value is None else Form(value, (*self._path, key))

    def need_child(self, key: str) -> "Form":
        return self.need(key, self.child(key))

    def listed(self, key: str, most: int, least: int = 0) -> "Form":
        value = self.data.get(key)
        if least:
            self.need(key, value)
        items = Form.of_list([] if value is None else value, (*self._path, key))
        self._check_length(key, len(items.data), least, most)
        return items

    def children(self, key: str, most: int, least: int = 0) -> list["Form"]:
        items = self.listed(key, most, least)
        return [items.need_child(index) for index in items]

    def snowflakes(self, key: str, most: int) -> list[int]:
        items = self.listed(key, most)
        return [items.need_snowflake(index) for index in items]
