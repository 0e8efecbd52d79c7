"""Training stages 1 and 2 as ESPnet's trainer sees them: the base learns ASR, text and speech translation at once."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from espnet2.torch_utils.device_funcs import force_gatherable
from torch import Tensor
from torch.nn import functional
from torch.nn.utils.rnn import pad_sequence

from espnet2_reina.data.audio import SAMPLE_RATE
from espnet2_reina.files import replacing_folder
from espnet2_reina.models.base_model import BaseModel
from espnet2_reina.models.checkpoint import BASE_FOLDER, TEXT_ENCODER_FILE, Checkpoint
from espnet2_reina.models.export import export_base, save_weights
from espnet2_reina.models.interfaces import AbsTextEncoder, Encoding
from espnet2_reina.tasks.samples import NO_TARGET, TASKS, unpadded_rows
from espnet2_reina.tasks.trainer import ExportingModel


@dataclass(frozen=True)
class Job:
    """One task on one row of an encoding."""

    task: str
    row: int
    sequence: Tensor  # [N, 2]: the decoder's input, and the token to predict from it


class TranslationModel(ExportingModel):
    """The loss is the unweighted sum of the tasks' losses, each a mean over that task's tokens in the batch."""

    def __init__(
        self,
        base: BaseModel,
        text_encoder: AbsTextEncoder | None,
        label_smoothing: float,
        origin: Checkpoint,
        components: dict[str, Any],
    ) -> None:
        super().__init__()
        self.base = base.train().requires_grad_(True)
        self.text_encoder = text_encoder
        self.label_smoothing = label_smoothing
        self.origin = origin
        self.components = components

    def forward(self, **batch: Any) -> tuple[Tensor, dict[str, Tensor], Tensor]:
        """Every sample has `waveform`, `source` and a sequence for each task; what does not apply is empty."""
        sequences = {task: unpadded_rows(batch, task) for task in TASKS}
        scored: dict[str, list[Tensor]] = {task: [] for task in TASKS}
        for encoding, samples, tasks in self._encodings(batch):
            jobs = [Job(task, row, sequences[task][i]) for task in tasks for row, i in enumerate(samples)]
            jobs = [job for job in jobs if len(job.sequence)]
            for job, tokens in zip(jobs, self._score(encoding, jobs), strict=True):
                scored[job.task].append(tokens)
        means = {task: torch.cat(rows).mean(0) for task, rows in scored.items() if rows}

        loss = torch.stack([mean[0] for mean in means.values()]).sum()
        stats = {"loss": loss.detach()}
        # Ranks gather their statistics by position, so an absent task keeps its place.
        for task in TASKS:
            stats[f"loss_{task}"], stats[f"acc_{task}"] = means.get(task, loss.new_full((2,), torch.nan)).detach()
        return force_gatherable((loss, stats, len(batch["waveform"])), loss.device)

    def export(self, folder: Path) -> None:
        with replacing_folder(folder / BASE_FOLDER) as partial:
            export_base(partial, self.base, self.origin, self.components)
            if self.text_encoder is not None:
                save_weights(partial / TEXT_ENCODER_FILE, self.text_encoder)

    def _encodings(self, batch: dict[str, Any]) -> Iterator[tuple[Encoding, Sequence[int], Sequence[str]]]:
        """Encodings, with the samples in their rows and the tasks that start from them."""
        waveforms, sources = unpadded_rows(batch, "waveform"), unpadded_rows(batch, "source")
        spoken = [i for i, waveform in enumerate(waveforms) if len(waveform)]
        # Clips of similar lengths go together, since a batch's padding costs as much as its speech.
        for group in self.base.batches([len(waveforms[i]) / SAMPLE_RATE for i in spoken]):
            samples = [spoken[place] for place in group]
            yield self.base.encoder([waveforms[i] for i in samples]), samples, ("asr", "st")
        if written := [i for i, source in enumerate(sources) if len(source)]:
            assert self.text_encoder is not None
            tokens = pad_sequence([sources[i] for i in written], batch_first=True, padding_value=-1)
            embedded = self.base.decoder.embed_tokens(tokens.clamp(min=0))
            yield self.text_encoder(embedded, tokens >= 0), written, ("mt",)

    def _score(self, encoding: Encoding, jobs: Sequence[Job]) -> Sequence[Tensor]:
        """For each job [its target tokens, 2]: the loss, and 1 where the likeliest token is the right one."""
        padded = pad_sequence([job.sequence for job in jobs], batch_first=True, padding_value=NO_TARGET)
        inputs, targets = padded.unbind(-1)
        states = self.base.decoder.training_states(inputs.clamp(min=0), encoding.rows([job.row for job in jobs]))
        real = targets != NO_TARGET
        logits = self.base.decoder.logits(states[real]).float()
        losses = functional.cross_entropy(logits, targets[real], reduction="none", label_smoothing=self.label_smoothing)
        return torch.stack([losses, logits.argmax(-1) == targets[real]], 1).split(real.sum(1).tolist())
