"""The caption page, as files to serve."""

from collections.abc import Mapping
from html import escape
from importlib.resources import files
from string import Template
from typing import Any, NamedTuple

from espnet2_reina.data.languages import language_code, language_name
from espnet2_reina.streaming.settings import DEFAULT_LATENCY
from espnet2_reina.streaming.translator import StreamingTranslator

HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src data:; frame-ancestors 'none'",
    "Referrer-Policy": "no-referrer",  # the address holds the token
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


class File(NamedTuple):
    text: str
    media_type: str


def _read(name: str) -> str:
    return (files("espnet2_reina.serving") / "page" / name).read_text(encoding="utf-8")


def assets() -> dict[str, File]:
    """These say nothing of the server, so they need no token."""
    kinds = {"page.js": "text/javascript", "capture.js": "text/javascript", "page.css": "text/css"}
    return {f"/{name}": File(_read(name), kind) for name, kind in kinds.items()}


def page(translator: StreamingTranslator, options: Mapping[str, Any]) -> File:
    """Its controls start at the server's own options."""

    def choices(codes: set[str], chosen: str | None) -> str:
        return "".join(
            f'<option value="{escape(code)}"{" selected" * (code == chosen)}>{escape(language_name(code))}</option>'
            for code in sorted(codes, key=language_name)
        )

    directions, source = translator.base.tokenizer.directions(), options.get("source_lang")
    html = Template(_read("index.html")).substitute(
        sources=choices({pair[0] for pair in directions}, source and source != "auto" and language_code(source)),
        targets=choices({pair[1] for pair in directions}, language_code(options.get("target_lang", "en"))),
        latency=options.get("latency", DEFAULT_LATENCY),
    )
    return File(html, "text/html")
