"""Flags and environment variables, read by the same rules as the file's keys."""

import os
from collections.abc import Callable, Iterable, Mapping
from typing import TypeVar

from pydantic import BaseModel, ValidationError

from harness.errors import InputError
from harness.files.validation import reword

Model = TypeVar("Model", bound=BaseModel)


def variable(name: str) -> str | None:
    """CI systems set a variable that has no value to an empty text."""
    return os.environ.get(name, "").strip() or None


def from_values(model: type[Model], values: Mapping[str, object], label: Callable[[str], str]) -> Model:
    """`label` gives the name by which the user knows a key."""
    try:
        return model.model_validate({key: value for key, value in values.items() if value not in (None, ())})
    except ValidationError as error:
        loc, cause, fix = next(reword(error, model, secret=False))
    raise InputError(cause.replace(f"`{loc[0]}`", label(str(loc[0])), 1), fix)


def from_environment(model: type[Model], prefix: str, keys: Iterable[str]) -> Model:
    def name(key: str) -> str:
        return f"{prefix}_{key}".upper()

    return from_values(model, {key: variable(name(key)) for key in keys}, name)
