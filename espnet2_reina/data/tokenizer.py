"""What the search needs to know about a model's tokens, and Whisper's answer."""

import json
import re
from abc import ABC, abstractmethod
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import tokenizers

from espnet2_reina.errors import UserError

TOKENIZER_FILE = "tokenizer.json"
VOCABULARY_FILES = ("vocab.json", "merges.txt", "added_tokens.json")  # the same, in an older form
CANNOT_TRANSLATE = "was not trained to translate; choose openai/whisper-small, -medium or -large-v3"
# Whole words are decoded, so bytes that make no character never will. Control characters would steer a terminal.
NOT_TEXT = re.compile(r"[\ufffd\x00-\x08\x0e-\x1f\x7f-\x9f]")


class AbsTokenizer(ABC):
    size: int
    max_length: int  # of a sequence, with its prompt
    end: int
    word_starts: set[int]  # tokens that begin a new word
    banned: list[int]  # never written
    banned_first: list[int]  # never the first token of a finished translation

    @abstractmethod
    def prompt(self, src_lang: str, tgt_lang: str) -> tuple[int, ...]:
        """The tokens that start a translation. Raises UserError for a direction that the model cannot do."""

    def source_prompts(self, tgt_lang: str) -> dict[str, tuple[int, ...]]:
        """The prompt of each language that the model can tell from speech; "" is the key of one that serves all."""
        raise UserError("this model cannot detect the source language; give it, as in fr")

    def directions(self) -> list[tuple[str, str]]:
        """The source and target languages to offer users."""
        return []

    def with_context(self, prompt: tuple[int, ...], context: tuple[int, ...]) -> tuple[int, ...]:
        """The prompt after earlier text, if the model takes any."""
        return prompt

    def text_prompt(self, tgt_lang: str) -> tuple[int, ...]:
        """The tokens that start the translation of a text, in training."""
        raise UserError("this decoder cannot translate text; leave mt out of tasks")

    @abstractmethod
    def encode(self, text: str) -> list[int]: ...

    @abstractmethod
    def decode(self, tokens: Sequence[int]) -> str: ...

    def words(self, tokens: Sequence[int], before: Sequence[int]) -> list[tuple[str, str]]:
        """The units in which tokens are released after those `before`, each with the space before it, if any."""
        return [(" ", word) for word in self.decode(tokens).split()]

    def label(self, text: str, prompt: Sequence[int]) -> list[int]:
        """A text's tokens and the end token, as far as there is room after the prompt."""
        return [*self.encode(text), self.end][: self.max_length - len(prompt)]


class WhisperTokenizer(AbsTokenizer):
    def __init__(self, folder: Path, config: dict[str, Any], generation: dict[str, Any]) -> None:
        try:
            self._tokenizer = _read_tokenizer(folder)
        except Exception as error:  # the library raises no narrower type
            raise UserError(f"the tokenizer in {folder} is damaged: {error}") from None
        # Turbo and the distilled checkpoints have a cut decoder, which was trained again on transcripts alone.
        is_cut = config["decoder_layers"] <= 4 and config["encoder_layers"] >= 12
        self._translates = not is_cut or generation.get("task") == "translate"
        self._tokenizer.encode_special_tokens = True  # "<|en|>" in a reference is text
        self.size = config["vocab_size"]
        self.max_length = config["max_target_positions"]
        self.end = self._special("endoftext")
        # Byte-level BPE spells a space as Ġ. Whisper's special tokens all follow the end token.
        self.word_starts = {t for t in range(self.end) if str(self._tokenizer.id_to_token(t)).startswith("Ġ")}
        self.banned = [*(generation.get("suppress_tokens") or []), *range(self.end + 1, self.size)]
        self.banned_first = generation.get("begin_suppress_tokens") or []

    def prompt(self, src_lang: str, tgt_lang: str) -> tuple[int, ...]:
        if tgt_lang != "en":
            raise UserError(f"Whisper only translates into English, not into {tgt_lang!r}; a REINAStream model can")
        language = {"jv": "jw", "nb": "no"}.get(src_lang, src_lang)  # where Whisper departs from ISO 639
        task = "transcribe" if src_lang == "en" else "translate"
        if task == "translate" and not self._translates:
            raise UserError(
                f"this turbo or distilled checkpoint {CANNOT_TRANSLATE}. "
                'If you fine-tuned it to, put "task": "translate" in its generation_config.json'
            )
        if self._tokenizer.token_to_id(f"<|{language}|>") is None:
            raise UserError(f"Whisper does not know the language {src_lang!r}; use a code such as fr")
        return tuple(map(self._special, ("startoftranscript", language, task, "notimestamps")))

    def source_prompts(self, tgt_lang: str) -> dict[str, tuple[int, ...]]:
        tags = range(self._special("startoftranscript") + 1, self._special("translate"))
        names = (str(self._tokenizer.id_to_token(tag)).strip("<|>") for tag in tags)
        return {code: self.prompt(code, tgt_lang) for code in ({"jw": "jv"}.get(name, name) for name in names)}

    def directions(self) -> list[tuple[str, str]]:
        return [(source, "en") for source in self.source_prompts("en")]

    def with_context(self, prompt: tuple[int, ...], context: tuple[int, ...]) -> tuple[int, ...]:
        return (self._special("startofprev"), *context, *prompt) if context else prompt

    def encode(self, text: str) -> list[int]:
        return self._tokenizer.encode(f" {text}", add_special_tokens=False).ids

    def decode(self, tokens: Sequence[int]) -> str:
        return NOT_TEXT.sub("", self._tokenizer.decode(list(tokens)))

    def _special(self, name: str) -> int:
        token = self._tokenizer.token_to_id(f"<|{name}|>")
        if token is None:
            raise UserError(f"the model's tokenizer is not Whisper's: it lacks <|{name}|>")
        return token


def _read_tokenizer(folder: Path) -> tokenizers.Tokenizer:
    if (folder / TOKENIZER_FILE).is_file():
        return tokenizers.Tokenizer.from_file(str(folder / TOKENIZER_FILE))
    vocabulary, merges, added = (folder / name for name in VOCABULARY_FILES)
    pieces, pairs = tokenizers.models.BPE.read_file(str(vocabulary), str(merges))
    built = tokenizers.ByteLevelBPETokenizer(pieces | json.loads(added.read_bytes()), pairs)
    return tokenizers.Tokenizer.from_str(built.to_str())
