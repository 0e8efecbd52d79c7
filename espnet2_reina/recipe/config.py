"""A recipe's conf/recipe.yaml, and the options of run.sh."""

from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import Field, PositiveFloat, PositiveInt

from espnet2_reina.config import Config

# These become parts of folder names and of ESPnet's `path,name,type` arguments.
type Name = Annotated[str, Field(pattern=r"^\w[\w.-]*$")]


class RecipeConfig(Config):
    corpus: str
    corpus_conf: dict[str, Any] = {}
    train_sets: dict[Name, PositiveFloat] = Field({"train": 1.0}, min_length=1)  # with their mixing ratios
    dev_set: Name = "dev"
    test_sets: list[Name] = Field(["test"], min_length=1)

    model: str
    profile: Literal["live", "paper"] = "live"

    labels: Literal["self", "reference"] = "self"
    train_seconds: tuple[float, float] = (1.0, 30.0)
    cuts_per_clip: PositiveInt = 4
    cache_up_to_hours: float = 20.0
    policy_config: Path

    teacher_forced_clips: PositiveInt = 200
    policies: list[str] = Field(["reina", "edatt"], min_length=1)
    latencies: list[PositiveFloat] = Field(min_length=1)


class RunOptions(Config):
    stage: int = Field(ge=1, le=11)
    stop_stage: int = Field(ge=1)
    config: Path = Path("conf/recipe.yaml")
    model: str | None = None
    data: Path | None = None
    tag: Name | None = None
    seed: int = Field(ge=0, lt=2**31)
    max_hours: PositiveFloat | None = None
    ngpu: int = Field(ge=0)
    num_nodes: int = Field(ge=1, le=1)
    nj: PositiveInt
    allow_pipes: bool
