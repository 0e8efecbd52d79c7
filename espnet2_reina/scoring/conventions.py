"""How a translation is counted and compared, which goes by its language and its corpus."""

import re
from functools import cached_property
from unicodedata import category, normalize

from sacrebleu.metrics import BLEU

from espnet2_reina.config import Config

# Languages written without spaces, with sacreBLEU's tokenizer for each.
UNSPACED = {"zh": "zh", "yue": "zh", "ja": "ja-mecab", "th": "char", "lo": "char", "km": "char", "my": "char"}


class Conventions(Config):
    language: str = "en"
    normalise: bool = False  # for references in lower case and without punctuation, as CVSS-C's are

    @property
    def unit(self) -> str:
        """What has a delay."""
        return "character" if self.language in UNSPACED else "word"

    def units(self, prediction: str) -> list[str]:
        return list("".join(prediction.split())) if self.unit == "character" else prediction.split()

    def reference_length(self, reference: str) -> int:
        """As SimulEval counts: each single space parts two words, and inner spaces are characters."""
        return max(len(reference.strip()), 1) if self.unit == "character" else len(reference.split(" "))

    def compared(self, text: str) -> str:
        """The text that BLEU and chrF see."""
        if self.normalise:
            # An apostrophe inside a word stays.
            text = re.sub(r"(?<!\w)'|'(?!\w)", " ", text.lower().replace("\u2019", "'"))
            text = "".join(" " if category(c).startswith("P") and c != "'" else c for c in text)
        return normalize("NFC", " ".join(text.split()))

    @cached_property
    def bleu(self) -> BLEU:
        return BLEU(tokenize=UNSPACED.get(self.language, "13a"), force=True)

    def signed(self, signature: object) -> str:
        return f"{signature}|norm:lower,nopunct" if self.normalise else str(signature)


DEFAULT_CONVENTIONS = Conventions()
