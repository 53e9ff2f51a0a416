"""The scripted model: a server on loopback that answers as the steps of a check tell it to."""

from contextlib import AbstractAsyncContextManager, nullcontext
from typing import TYPE_CHECKING

from harness.core.model import ModelOptions

if TYPE_CHECKING:
    from harness.sandbox.model.server import ScriptedModel


def open_model(options: ModelOptions | None) -> "AbstractAsyncContextManager[ScriptedModel | None]":
    if options is None:
        return nullcontext()
    from harness.sandbox.model.server import serve  # Slow to import.

    return serve(options)
