"""Prove that a chat bot works on Telegram and Discord before it ships."""

__version__ = "0.3.0"

__all__ = [
    "Attachment",
    "Blocked",
    "Bot",
    "Cell",
    "Chat",
    "Failed",
    "InputError",
    "Message",
    "Results",
    "Turn",
    "__version__",
    "connect",
    "run_checks",
]

# Every command and every pytest run imports this module, so it imports nothing: not even `typing`.
TYPE_CHECKING = False

if TYPE_CHECKING:
    from harness.api.bot import Bot, connect
    from harness.api.chat import Chat
    from harness.api.checks import run_checks
    from harness.api.values import Attachment, Blocked, Cell, Failed, Message, Results, Turn
    from harness.errors import InputError
else:
    _HOMES = {
        "Bot": "api.bot",
        "Chat": "api.chat",
        "InputError": "errors",
        "connect": "api.bot",
        "run_checks": "api.checks",
    }

    def __getattr__(name: str) -> object:
        if name not in __all__:
            raise AttributeError(f"module 'harness' has no attribute {name!r}")
        from importlib import import_module

        return getattr(import_module(f"harness.{_HOMES.get(name, 'api.values')}"), name)

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})
