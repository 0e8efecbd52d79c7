"""The options that choose a model and an operating point, for commands and adapters. Parsing them needs no torch."""

import argparse
import math
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from espnet2_reina.streaming.translator import StreamingTranslator

POLICIES = "reina, edatt, alignatt, local-agreement, wait-k, dig-sst or offline"


def number(text: str) -> float:
    if not math.isfinite(value := float(text)):
        raise ValueError(text)
    return value


def index(text: str) -> int:
    if (value := int(text)) < 0:
        raise ValueError(text)
    return value


def numbers(text: str) -> list[float]:
    return [number(part) for part in text.split(",")]


def names(text: str) -> list[str]:
    return [part.strip() for part in text.split(",")]


def add_point_options(parser: argparse.ArgumentParser, lists: bool, latency_flag: str = "--latency") -> None:
    many = ", or a list a,b,c" if lists else ""
    add = parser.add_argument
    add("--policy", type=names if lists else str, help=f"{POLICIES}{many} (reina if the model has it)")
    add(
        latency_flag,
        dest="latency",
        type=numbers if lists else number,
        metavar="SECONDS",
        help=f"the LAAL to aim for{many} (2)",
    )
    add("--threshold", type=numbers if lists else number, help=f"READ above this score, in place of a latency{many}")


def add_model_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--model", help="a packed model, or a Whisper checkpoint by hub name or folder (openai/whisper-small)")
    add("--profile", choices=["live", "paper"], help="search and padding (a packed model's own, else live)")
    add("--chunk", type=number, metavar="SECONDS", help="audio between two decisions (the profile's)")
    add("--beam", type=int, metavar="N", help="1 is greedy (the profile's)")
    add("--device", help="cpu, cuda, cuda:1, ... (the GPU if there is one)")
    add("--threads", type=int, metavar="N", help="CPU threads (one for each core)")
    add("--precision", choices=["int8", "fp32", "fp16", "bf16"], help="16 bits are for GPUs (the fastest that agrees)")
    add("--padding", choices=["condensed", "full"], help="of Whisper's input to 30 s (the fastest that agrees)")


def load_translator(options: object) -> "StreamingTranslator":
    from espnet2_reina.streaming.translator import StreamingTranslator

    return StreamingTranslator.from_pretrained(
        **_given(options, "model", "profile", "device", "precision", "padding", "threads")
    )


def stream_options(options: object) -> dict[str, Any]:
    """The keywords of `StreamingTranslator.stream`, but for the languages."""
    return _given(options, "policy", "latency", "threshold", "chunk", "beam", "prompt")


def _given(options: object, *keys: str) -> dict[str, Any]:
    return {key: value for key in keys if (value := getattr(options, key, None)) is not None}
