"""A recipe's conf/recipe.yaml, and the options of run.sh."""

import re
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import Field, PositiveFloat, PositiveInt, field_validator

from espnet2_reina.config import Config, read_yaml
from espnet2_reina.errors import UserError, located

# These become parts of folder names and of ESPnet's `path,name,type` arguments.
type Name = Annotated[str, Field(pattern=r"^\w[\w.-]*$")]

# By the paper's training stage. Recipe stages 5, 6 and 7 run them.
TRAINING_STAGES = {1: "offline", 2: "truncated", 3: "policy"}
# All variants share data/.
SHARED_KEYS = ("corpus", "corpus_conf", "variants")


class RecipeConfig(Config):
    corpus: str
    corpus_conf: dict[str, Any] = {}
    train_sets: dict[Name, PositiveFloat] = Field({"train": 1.0}, min_length=1)  # with their mixing ratios
    policy_sets: dict[Name, PositiveFloat] = {}
    dev_set: Name = "dev"
    test_sets: list[Name] = Field(["test"], min_length=1)

    model: str
    profile: Literal["live", "paper"] = "live"
    tokenizer: Literal["own", "mistral", "sentencepiece"] = "own"
    vocabulary_size: PositiveInt = 8000

    labels: Literal["self", "reference"] = "self"
    train_seconds: tuple[float, float] = (1.0, 30.0)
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
    published: Literal["must_c", "cvss_c"] | None = None

    variants: dict[Name, dict[str, Any]] = {}

    @field_validator("nose_bounds")
    @classmethod
    def _check_bounds(cls, bounds: dict[str, tuple[float, float]]) -> dict[str, tuple[float, float]]:
        if not all(
            re.fullmatch("[a-z]+-[a-z]+", direction) and low < high for direction, (low, high) in bounds.items()
        ):
            raise ValueError("give rising bounds by direction, as in {en-de: [1.1, 2.0]}")
        return bounds

    def variant(self, tag: str) -> "RecipeConfig":
        changes = self.variants.get(tag, {})
        with located(f"variant {tag}"):
            if shared := [key for key in SHARED_KEYS if key in changes]:
                raise UserError(f"a variant cannot change {shared[0]}")
            values = self.model_dump()
            # The recipe's own changes to its training configs hold in the variant too.
            added = _merged(*({k: v for k, v in side.items() if k.endswith("_changes")} for side in (values, changes)))
            return self.parse(values | changes | added | {"variants": {}})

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


def _merged(values: dict[str, Any], changes: dict[str, Any]) -> dict[str, Any]:
    """A change to one key of a component's settings leaves the others."""
    both = (key for key, change in changes.items() if isinstance(change, dict) and isinstance(values.get(key), dict))
    return values | changes | {key: _merged(values[key], changes[key]) for key in both}
