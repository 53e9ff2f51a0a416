"""Waits for the modules that need a patch. A process that imports none of them pays almost nothing."""

from __future__ import annotations

import os
import sys

from .hooks import PATCHES
from .limits import apply_limits
from .routes import remember_sandbox

TYPE_CHECKING = False
if TYPE_CHECKING:
    from importlib.machinery import ModuleSpec
    from types import ModuleType
    from typing import Any

# The harness may be run in a shell that was set up for the bot. Redirected, it would take the bot's
# token for its own, and would take the sandbox for the real service.
_HARNESS = "harness.drivers.settings"
_originals: list[tuple[object, str, object]] = []


class _PatchingLoader:
    def __init__(self, loader: Any) -> None:
        self._loader = loader

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loader, name)

    def exec_module(self, module: Any) -> None:
        module.__loader__ = module.__spec__.loader = self._loader
        self._loader.exec_module(module)
        _patch(module)


class _PatchingFinder:
    def __init__(self) -> None:
        self._finding: set[str] = set()

    def find_spec(self, name: str, path: Any = None, target: ModuleType | None = None) -> ModuleSpec | None:
        # Other import hooks delegate to the finders around them too, and would come back here.
        if (name not in PATCHES and name != _HARNESS) or name in self._finding:
            return None
        self._finding.add(name)
        try:
            finders = (finder for finder in sys.meta_path if hasattr(finder, "find_spec"))
            spec = next(filter(None, (finder.find_spec(name, path, target) for finder in finders)), None)
        finally:
            self._finding.discard(name)
        if spec and hasattr(spec.loader, "exec_module"):
            spec.loader = _PatchingLoader(spec.loader)  # type: ignore[assignment]
        return spec


def _patch(module: ModuleType) -> None:
    if module.__name__ == _HARNESS and hasattr(module, "TelegramTarget"):
        PATCHES.clear()
        while _originals:
            setattr(*_originals.pop())
    for path, wrap in PATCHES.get(module.__name__, ()):
        owner_name, _, name = path.rpartition(".")
        owner = getattr(module, owner_name, None) if owner_name else module
        original = getattr(owner, name, None)
        # A version that lacks the name goes unpatched; what it then dials meets the socket guard.
        if original is not None:
            import functools

            _originals.append((owner, name, original))
            setattr(owner, name, functools.wraps(original)(wrap(original)))


def redirect() -> None:
    remember_sandbox()
    apply_limits()
    for name in PATCHES.keys() & sys.modules.keys():
        _patch(sys.modules[name])
    sys.meta_path.insert(0, _PatchingFinder())


def run_users_sitecustomize() -> None:
    """Ours hides the one that Python would otherwise have run."""
    from importlib.machinery import PathFinder

    others = [entry for entry in sys.path if not os.path.isdir(os.path.join(entry, "harness_preload"))]
    spec = PathFinder.find_spec("sitecustomize", others)
    if spec and spec.loader:
        from importlib.util import module_from_spec

        # So that one which passes control on in the same way does not pass it back.
        sys.path[:] = others
        module = sys.modules["sitecustomize"] = module_from_spec(spec)
        spec.loader.exec_module(module)
