"""Field types that read values as people type them."""

import re
import unicodedata
from typing import Annotated, Any, Self, TypeVar

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict

from harness.files.durations import parse_duration

T = TypeVar("T")


class Table(BaseModel):
    """A TOML table. An unknown key is an error."""

    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)


class TypedFloat(float):
    """Remembers how it was written: where text is wanted, 1.10 is not 1.1."""

    text: str

    def __new__(cls, text: str) -> Self:
        number = super().__new__(cls, text)
        number.text = text
        return number


def listed(value: Any) -> Any:
    return value if isinstance(value, list | tuple) else [value]


def folded(value: Any) -> Any:
    return unicodedata.normalize("NFKC", value).strip().lower() if isinstance(value, str) else value


def as_text(value: Any) -> Any:
    if isinstance(value, TypedFloat):
        return value.text
    return str(value) if isinstance(value, int | float) and not isinstance(value, bool) else value


def filled(value: str) -> str:
    if not value.strip():
        raise ValueError("this is empty; give it a value or remove it")
    if "\0" in value:
        raise ValueError("this contains a NUL character")
    return value.strip()


def _name(value: Any) -> Any:
    value = as_text(value)
    if isinstance(value, str) and not re.fullmatch(
        r"\w[\w .-]{0,99}", value := unicodedata.normalize("NFC", value.strip())
    ):
        raise ValueError("a name has up to 100 letters, digits, spaces, `_`, `.` and `-`")
    return value


Many = Annotated[tuple[T, ...], BeforeValidator(listed)]
"""A list, or a single value that stands for a list of one."""
Folded = Annotated[T, BeforeValidator(folded)]
"""An enum value in any case."""
Text = Annotated[str, BeforeValidator(as_text)]
Filled = Annotated[Text, AfterValidator(filled)]
Name = Annotated[str, BeforeValidator(_name)]
Seconds = Annotated[float, BeforeValidator(parse_duration)]
