"""A recipe's conf/recipe.yaml, and the options of run.sh."""

import fnmatch
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import Field, PositiveFloat, PositiveInt, field_validator, model_validator

from espnet2_reina.config import Config, read_yaml
from espnet2_reina.errors import UserError, located

# These become parts of folder names and of ESPnet's `path,name,type` arguments.
type Name = Annotated[str, Field(pattern=r"^\w[\w.-]*$")]
# A set's name, or with *, any number of them.
type Sets = Annotated[str, Field(pattern=r"^[\w*][\w.*-]*$")]
type PublishedCorpus = Literal["must_c", "cvss_c"]

# By the paper's training stage. Recipe stages 5, 6 and 7 run them.
TRAINING_STAGES = {1: "offline", 2: "truncated", 3: "policy"}
# All variants share data/.
SHARED_KEYS = ("corpus", "corpus_conf", "corpora", "indexed_sets", "variants")


class TextTranslation(Config):
    """How stage 3 translates the transcripts of training clips that have no translation."""

    model: str = "google/madlad400-3b-mt"
    prefix: str | None = None  # before each text, with {src} and {tgt} for the languages; by default the model's own
    beam: PositiveInt = 4
    batch_size: PositiveInt = 32


class RecipeConfig(Config):
    corpus: str = ""
    corpus_conf: dict[str, Any] = {}
    corpora: dict[Name, dict[str, Any]] = {}  # several, in place of those two
    indexed_sets: list[Sets] = []
    train_sets: dict[Sets, PositiveFloat] = Field({"train": 1.0}, min_length=1)  # with their mixing ratios
    policy_sets: dict[Sets, PositiveFloat] = {}
    dev_set: Name = "dev"
    test_sets: list[Sets] = Field(["test"], min_length=1)

    model: str
    profile: Literal["live", "paper"] = "live"
    padding: Literal["condensed", "full"] | None = None  # by default, as the profile and the checkpoint decide
    tokenizer: Literal["own", "mistral", "sentencepiece"] = "own"
    vocabulary_size: PositiveInt = 8000

    labels: Literal["self", "reference"] = "self"
    text_translation: TextTranslation | None = None
    train_seconds: tuple[float, float] = (1.0, 30.0)
    cuts: Literal["random", "stream"] = "random"
    cuts_per_clip: PositiveInt = 4
    cache_up_to_hours: float = 20.0

    offline_config: Path | None = None
    offline_changes: dict[str, Any] = {}
    truncated_config: Path | None = None
    truncated_changes: dict[str, Any] = {}
    policy_config: Path
    policy_changes: dict[str, Any] = {}
    dig_sst_loss_conf: dict[str, Any] = {}

    teacher_forced_clips: PositiveInt = 200
    policies: list[str] = Field(["reina", "edatt"], min_length=1)
    latencies: list[PositiveFloat] = Field(min_length=1)
    example_latency: PositiveFloat | None = None
    timed: bool = False
    normalise: bool = False
    nose_bounds: dict[str, tuple[float, float]] = {}  # by direction
    nose_on: Literal["AL", "LAAL"] = "AL"
    published: PublishedCorpus | dict[Sets, PublishedCorpus] | None = None

    variants: dict[Name, dict[str, Any]] = {}

    @field_validator("nose_bounds")
    @classmethod
    def _check_bounds(cls, bounds: dict[str, tuple[float, float]]) -> dict[str, tuple[float, float]]:
        if not all(
            re.fullmatch("[a-z]+-[a-z]+", direction) and low < high for direction, (low, high) in bounds.items()
        ):
            raise ValueError("give rising bounds by direction, as in {en-de: [1.1, 2.0]}")
        return bounds

    @model_validator(mode="after")
    def _check_corpora(self) -> Self:
        if bool(self.corpus) == bool(self.corpora) or (self.corpora and self.corpus_conf):
            raise ValueError("give either corpus and corpus_conf, or corpora")
        if self.text_translation and self.labels == "self":
            raise ValueError("text_translation goes with `labels: reference`")
        if self.cuts == "stream" and self.labels != "self":
            raise ValueError("`cuts: stream` splits clips at their pauses, and so needs `labels: self`")
        return self

    @classmethod
    def read(cls, path: Path) -> Self:
        values = _with_bases(path)
        with located(path):
            return cls.parse(values)

    def with_sets(self, known: Sequence[str]) -> "RecipeConfig":
        """With names in place of patterns. The sets that a pattern matches share its ratio equally."""

        def matching(pattern: str) -> list[str]:
            if not (names := fnmatch.filter(known, pattern) if "*" in pattern else [pattern]):
                raise UserError(f"no set matches {pattern}; the corpus names {', '.join(known) or 'none beforehand'}")
            return names

        def shared(ratios: dict[str, float]) -> dict[str, float]:
            matches = {pattern: matching(pattern) for pattern in ratios}
            return {name: ratios[pattern] / len(names) for pattern, names in matches.items() for name in names}

        tests = list(dict.fromkeys(name for pattern in self.test_sets for name in matching(pattern)))
        ratios = {"train_sets": shared(self.train_sets), "policy_sets": shared(self.policy_sets)}
        return self.model_copy(update={**ratios, "test_sets": tests})

    def published_for(self, name: str) -> str | None:
        by_sets = self.published if isinstance(self.published, dict) else {"*": self.published}
        return next((corpus for pattern, corpus in by_sets.items() if fnmatch.fnmatchcase(name, pattern)), None)

    def variant(self, tag: str) -> "RecipeConfig":
        changes = self.variants.get(tag, {})
        with located(f"variant {tag}"):
            if shared := [key for key in SHARED_KEYS if key in changes]:
                raise UserError(f"a variant cannot change {shared[0]}")
            return self.parse(_changed(self.model_dump(), changes) | {"variants": {}})

    def training_path(self, stage: int) -> Path | None:
        return getattr(self, f"{TRAINING_STAGES[stage]}_config")

    def training_configs(self) -> dict[int, dict[str, Any]]:
        """Those of the training stages that the recipe has, with its changes."""
        return {
            stage: _merged(read_yaml(path), getattr(self, f"{name}_changes"))
            for stage, name in TRAINING_STAGES.items()
            if (path := self.training_path(stage))
        }


class RunOptions(Config):
    stage: int = Field(ge=1, le=11)
    stop_stage: int = Field(ge=1)
    config: Path = Path("conf/recipe.yaml")
    model: str | None = None
    data: Path | None = None
    src_lang: str | None = None
    tgt_lang: str | None = None
    channel: int | None = Field(default=None, ge=0)
    audio_track: int | None = Field(default=None, ge=0)
    tag: Name | None = None
    policies: str | None = None
    seed: int = Field(ge=0, lt=2**31)
    max_hours: PositiveFloat | None = None
    ngpu: int = Field(ge=0)
    num_nodes: PositiveInt
    nj: PositiveInt
    allow_pipes: bool
    # From cmd.sh: what submits a job. Without them, jobs run on this machine.
    cpu_cmd: str = ""
    gpu_cmd: str = ""

    @property
    def uses_cluster(self) -> bool:
        """Its jobs may have no network."""
        return bool(self.cpu_cmd or self.gpu_cmd)


def _with_bases(path: Path, followed: tuple[Path, ...] = ()) -> dict[str, Any]:
    if path.resolve() in followed:
        raise UserError(f"{path} is based on itself")
    values = read_yaml(path)
    if not (base := values.pop("based_on", None)):
        return values
    inherited = _with_bases(Path(str(base)), (*followed, path.resolve()))
    if values.keys() & {"corpus", "corpora"}:
        inherited = {key: value for key, value in inherited.items() if key not in ("corpus", "corpus_conf", "corpora")}
    return _changed(inherited, values)


def _changed(values: dict[str, Any], changes: dict[str, Any]) -> dict[str, Any]:
    """Each key is replaced, but changes to the training configs add up."""
    added = _merged(*({k: v for k, v in side.items() if k.endswith("_changes")} for side in (values, changes)))
    return values | changes | added


def _merged(values: dict[str, Any], changes: dict[str, Any]) -> dict[str, Any]:
    """A change to one key of a component's settings leaves the others."""
    both = (key for key, change in changes.items() if isinstance(change, dict) and isinstance(values.get(key), dict))
    return values | changes | {key: _merged(values[key], changes[key]) for key in both}
