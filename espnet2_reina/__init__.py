"""REINA: simultaneous speech translation. Names load on first use, since torch is slow to import."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from espnet2_reina.errors import UserError
    from espnet2_reina.streaming.state import Word
    from espnet2_reina.streaming.translator import StreamingTranslator

__all__ = ["StreamingTranslator", "UserError", "Word"]

_MODULES = {"StreamingTranslator": "streaming.translator", "UserError": "errors", "Word": "streaming.state"}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
