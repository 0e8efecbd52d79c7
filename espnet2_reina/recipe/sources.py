"""The corpora that a recipe names, and the sets that each of them gives."""

from dataclasses import dataclass
from pathlib import Path

from espnet2_reina.corpora import corpus_class
from espnet2_reina.corpora.base import AbsCorpus
from espnet2_reina.errors import UserError, located
from espnet2_reina.recipe.config import RecipeConfig, RunOptions

# A corpus that has a setting of one of these names takes it from the options of run.sh.
CLIP_OPTIONS = ("src_lang", "tgt_lang", "channel", "audio_track")
FROM_OPTIONS = (*CLIP_OPTIONS, "max_hours", "allow_pipes", "nj")


@dataclass(frozen=True)
class NamedCorpus:
    label: str  # empty for a recipe's only corpus
    reader: str
    corpus: AbsCorpus
    data: Path | None

    def set_name(self, own: str) -> str:
        """The dev sets of all the corpora are joined."""
        return f"{self.label}_{own}" if self.label and own != "dev" else own

    def set_names(self) -> list[str]:
        return [self.set_name(own) for own in self.corpus.set_names()]

    def settings(self) -> dict[str, object]:
        """Those that decide what it reads."""
        return self.corpus.model_dump(mode="json", exclude={"nj"})


def named_corpora(config: RecipeConfig, options: RunOptions) -> list[NamedCorpus]:
    entries = config.corpora or {"": config.corpus_conf | {"corpus": config.corpus}}
    found = []
    for label, entry in entries.items():
        settings = dict(entry)
        with located(f"corpora: {label}" if label else "corpus_conf"):
            reader, data = str(settings.pop("corpus", label)), settings.pop("data", None) if label else None
            kind = corpus_class(reader)
            given = options.model_dump(include={*FROM_OPTIONS} & kind.model_fields.keys(), exclude_none=True)
            found.append(NamedCorpus(label, reader, kind.parse(settings | given), Path(data) if data else options.data))
    for option in CLIP_OPTIONS:
        if getattr(options, option) is not None and not any(option in type(c.corpus).model_fields for c in found):
            raise UserError(f"--{option} is for the custom corpus; edit corpus_conf for this one")
    return found
