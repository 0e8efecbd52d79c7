"""A few sentences of synthetic speech, for learning how a checkpoint behaves before it meets any user's."""

from pathlib import Path
from typing import NamedTuple

import torch
import yaml
from torch import Tensor

from espnet2_reina.data.audio import read_audio
from espnet2_reina.files import read_text

FOLDER = Path(__file__).with_name("probe_speech")


class Sentence(NamedTuple):
    language: str
    voice: str
    text: str
    english: str


def sentences() -> list[Sentence]:
    return [Sentence(**entry) for entry in yaml.safe_load(read_text(FOLDER / "sentences.yaml"))]


def waveforms() -> list[Tensor]:
    return [torch.from_numpy(read_audio(FOLDER / f"{n}.opus").for_model()) for n in range(len(sentences()))]
