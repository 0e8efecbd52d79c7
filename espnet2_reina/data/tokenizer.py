"""What the search needs to know about a model's tokens, and Whisper's answer."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import tokenizers

from espnet2_reina.errors import UserError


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
    def __init__(self, path: Path, config: dict[str, Any], generation: dict[str, Any]) -> None:
        try:
            self._tokenizer = tokenizers.Tokenizer.from_file(str(path))
        except Exception as error:  # the library raises no narrower type
            raise UserError(f"{path} is damaged: {error}") from None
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
            raise UserError(f"Whisper only translates into English, not into {tgt_lang!r}")
        language = {"jv": "jw", "nb": "no"}.get(src_lang, src_lang)  # where Whisper departs from ISO 639
        task = "transcribe" if src_lang == "en" else "translate"
        if self._tokenizer.token_to_id(f"<|{language}|>") is None:
            raise UserError(f"Whisper does not know the language {src_lang!r}; use a code such as fr")
        return tuple(map(self._special, ("startoftranscript", language, task, "notimestamps")))

    def encode(self, text: str) -> list[int]:
        return self._tokenizer.encode(f" {text}", add_special_tokens=False).ids

    def decode(self, tokens: Sequence[int]) -> str:
        # Whole words are decoded, so bytes that make no character here never will.
        return self._tokenizer.decode(list(tokens)).replace("\ufffd", "")

    def _special(self, name: str) -> int:
        token = self._tokenizer.token_to_id(f"<|{name}|>")
        if token is None:
            raise UserError(f"the model's tokenizer is not Whisper's: it lacks <|{name}|>")
        return token
