"""REINAStream's tokens: SentencePiece's pieces, and after them a tag for each target language."""

import io
from collections.abc import Iterable, Sequence
from importlib.metadata import distribution
from pathlib import Path

import sentencepiece

from espnet2_reina.config import Config
from espnet2_reina.data.tokenizer import AbsTokenizer
from espnet2_reina.errors import UserError

PIECES_FILE = "tokenizer.model"
TAGS_FILE = "tags.yaml"
WORD_MARK = "▁"


class Tags(Config):
    languages: list[str] = []  # in the order of their ids
    directions: list[str] = []  # in which speech was trained; de-de is transcription

    def extended(self, languages: Iterable[str], directions: Iterable[str]) -> "Tags":
        """New languages go last, so that every trained token keeps its id."""
        return Tags(
            languages=[*self.languages, *sorted({*languages} - {*self.languages})],
            directions=sorted({*self.directions, *directions}),
        )


class TaggedTokenizer(AbsTokenizer):
    max_length = 512

    def __init__(self, folder: Path) -> None:
        self.tags = Tags.read(folder / TAGS_FILE)
        self.pieces = (folder / PIECES_FILE).read_bytes()
        try:
            self._pieces = sentencepiece.SentencePieceProcessor(model_proto=self.pieces)
        except RuntimeError:
            raise UserError(f"{folder / PIECES_FILE} is not a SentencePiece model") from None
        self._first_tag = len(self._pieces)
        self.size = self._first_tag + len(self.tags.languages)
        self.end = self._pieces.eos_id()
        ids = range(self._first_tag)
        self.word_starts = {t for t in ids if self._pieces.id_to_piece(t).startswith(WORD_MARK)}
        special = [t for t in ids if self._pieces.is_control(t) or self._pieces.is_unknown(t)]
        self.banned = [*(t for t in special if t != self.end), *range(self._first_tag, self.size)]
        self.banned_first = [self.end]

    def prompt(self, src_lang: str, tgt_lang: str) -> tuple[int, ...]:
        if f"{src_lang}-{tgt_lang}" not in self.tags.directions:
            known = ", ".join(self.tags.directions)
            raise UserError(f"this model was not trained on {src_lang}-{tgt_lang} speech; it knows {known}")
        return self.text_prompt(tgt_lang)

    def text_prompt(self, tgt_lang: str) -> tuple[int, ...]:
        if tgt_lang not in self.tags.languages:
            raise UserError(f"the tokenizer has no tag for {tgt_lang}; it has {', '.join(self.tags.languages)}")
        return (self._first_tag + self.tags.languages.index(tgt_lang),)

    def encode(self, text: str) -> list[int]:
        return self._pieces.encode(text)

    def decode(self, tokens: Sequence[int]) -> str:
        return self._pieces.decode(list(tokens)).replace("\ufffd", "")

    def extends(self, earlier: "TaggedTokenizer") -> bool:
        """Whether each of the earlier tokenizer's ids means the same here."""
        languages = earlier.tags.languages
        return self.pieces == earlier.pieces and self.tags.languages[: len(languages)] == languages


def write_tokenizer(folder: Path, pieces: bytes, tags: Tags) -> None:
    (folder / PIECES_FILE).write_bytes(pieces)
    tags.write(folder / TAGS_FILE)


def mistral_pieces() -> bytes:
    """Mistral 7B v0.1's, the model that the paper cites."""
    return Path(str(distribution("mistral-common").locate_file("mistral_common/data/tokenizer.model.v1"))).read_bytes()


def train_pieces(texts: Iterable[str], vocabulary_size: int) -> bytes:
    """Like Mistral's: byte-pair encoding that keeps text as it is, and spells unseen characters in bytes."""
    model = io.BytesIO()
    try:
        sentencepiece.SentencePieceTrainer.train(
            sentence_iterator=iter(texts),
            model_writer=model,
            model_type="bpe",
            vocab_size=vocabulary_size,
            hard_vocab_limit=False,
            byte_fallback=True,
            normalization_rule_name="identity",
            minloglevel=2,
        )
    except RuntimeError as error:
        raise UserError(f"SentencePiece cannot train: {str(error).split('] ')[-1]}") from None
    return model.getvalue()
