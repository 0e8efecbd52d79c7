"""REINAStream's tokens: SentencePiece's pieces, and after them a tag for each target language."""

import io
import re
from collections.abc import Iterable, Sequence
from importlib.metadata import distribution
from pathlib import Path

import sentencepiece

from espnet2_reina.config import Config
from espnet2_reina.data.tokenizer import NOT_TEXT, AbsTokenizer
from espnet2_reina.errors import UserError

PIECES_FILE = "tokenizer.model"
TAGS_FILE = "tags.yaml"
WORD_MARK = "▁"
# Scripts without spaces, in which each character is released by itself: Thai, Lao, Myanmar, Khmer, and those of CJK.
UNSPACED = r"\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3001-\u30ff\u3400-\u9fff\uff00-\uffef"
# A piece that starts a word or such a character, or is the first UTF-8 byte of a CJK one.
START = re.compile(f"{WORD_MARK}|[{UNSPACED}]|<0xE[3-9F]>")
UNIT = re.compile(rf"(\s*)([{UNSPACED}]|[^\s{UNSPACED}]+)")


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
        self.word_starts = {t for t in ids if START.match(self._pieces.id_to_piece(t))}
        special = [t for t in ids if self._pieces.is_control(t) or self._pieces.is_unknown(t)]
        self.banned = [*(t for t in special if t != self.end), *range(self._first_tag, self.size)]
        self.banned_first = [self.end]

    def prompt(self, src_lang: str, tgt_lang: str) -> tuple[int, ...]:
        if f"{src_lang}-{tgt_lang}" not in self.tags.directions:
            known = ", ".join(self.tags.directions)
            raise UserError(f"this model was not trained on {src_lang}-{tgt_lang} speech; it knows {known}")
        return self.text_prompt(tgt_lang)

    def source_prompts(self, tgt_lang: str) -> dict[str, tuple[int, ...]]:
        if not any(target == tgt_lang for _, target in self.directions()):
            raise UserError(f"this model writes no {tgt_lang} from speech; it knows {', '.join(self.tags.directions)}")
        return {"": self.text_prompt(tgt_lang)}

    def directions(self) -> list[tuple[str, str]]:
        return [(source, target) for source, target in (pair.split("-") for pair in self.tags.directions)]

    def text_prompt(self, tgt_lang: str) -> tuple[int, ...]:
        if tgt_lang not in self.tags.languages:
            raise UserError(f"the tokenizer has no tag for {tgt_lang}; it has {', '.join(self.tags.languages)}")
        return (self._first_tag + self.tags.languages.index(tgt_lang),)

    def encode(self, text: str) -> list[int]:
        return self._pieces.encode(text)

    def decode(self, tokens: Sequence[int]) -> str:
        return NOT_TEXT.sub("", self._pieces.decode(list(tokens)))

    def words(self, tokens: Sequence[int], before: Sequence[int]) -> list[tuple[str, str]]:
        # Decoding drops the first piece's space, and a space can be a piece of its own.
        last, first = ("".join(map(self._pieces.id_to_piece, side)) for side in (before[-1:], tokens[:1]))
        spaced = last.endswith(WORD_MARK) or first.startswith(WORD_MARK)
        return [(" " * bool(space), unit) for space, unit in UNIT.findall(" " * spaced + self.decode(tokens))]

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
