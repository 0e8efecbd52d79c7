"""Whisper's encoder, on its 30 s of padding, on a condensed stand-in for it, or fine-tuned to need none."""

import math
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Literal

import numpy as np
import safetensors.numpy
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.utils.rnn import pad_sequence
from torchaudio.functional import melscale_fbanks
from typeguard import typechecked

from espnet2_reina.assets import derived
from espnet2_reina.data.audio import SAMPLE_RATE, AudioTooLongError
from espnet2_reina.errors import UserError
from espnet2_reina.files import fingerprint
from espnet2_reina.models.checkpoint import Checkpoint
from espnet2_reina.models.condensed_padding import PaddingPlan
from espnet2_reina.models.frozen_padding import FrozenPadding, Trace, fitted_path
from espnet2_reina.models.interfaces import AbsSpeechEncoder, Encoding
from espnet2_reina.models.layers import Graph, Layer, Table
from espnet2_reina.models.time2vec import Time2Vec

N_FFT = 400
HOP = 160
SAMPLES_PER_FRAME = 2 * HOP
PROBE_SAMPLES = SAMPLE_RATE // 2
# The STFT window and the convolutions carry the audio this far into the padding.
MIN_MARGIN = 3
PADDING_FILE = "padding.safetensors"
# Encoders deeper than small's need more to reach 97% agreement.
REPRESENTATIVES, DEEP_REPRESENTATIVES, SMALL_LAYERS = 48, 128, 12
# By layers and width. The deeper checkpoints agree better with none.
FROZEN_LAYERS = {(4, 384): 3, (6, 512): 5}
# Part of the cache's key: raise it whenever the probes or the clustering change.
PADDING_VERSION = 3


class EncoderLayer(Layer):
    def forward(self, states: Tensor, key_bias: Tensor, *frozen: Tensor) -> Tensor:
        """`frozen` are further keys and values to attend to, which `key_bias` covers too."""
        return self.run(self._compute, states, key_bias, *frozen)

    def _compute(self, states: Tensor, key_bias: Tensor, *frozen: Tensor) -> Tensor:
        normed = self.self_attn_layer_norm(states)
        keys, values = self.self_attn.keys_values(normed)
        if frozen:
            keys, values = torch.cat([keys, frozen[0]], 2), torch.cat([values, frozen[1]], 2)
        return self.feed_forward(states + self.self_attn(self.self_attn.queries(normed), keys, values, key_bias))


class WhisperEncoder(AbsSpeechEncoder):
    frames_per_second = SAMPLE_RATE // SAMPLES_PER_FRAME
    graph: Graph | None = None  # of `run_layers`

    @typechecked
    def __init__(
        self,
        checkpoint: Checkpoint,
        padding: Literal["condensed", "full", "none"] = "condensed",
        margin: int = 25,
        representatives: int | None = None,
        position_code: Literal["time2vec"] | None = None,
        freezes_padding: bool = True,
    ) -> None:
        super().__init__()
        config = checkpoint.config
        if representatives is None:
            representatives = REPRESENTATIVES if config["encoder_layers"] <= SMALL_LAYERS else DEEP_REPRESENTATIVES
        if margin < MIN_MARGIN or representatives < 1:
            raise UserError(f"margin must be at least {MIN_MARGIN}, and representatives at least 1")
        width, n_mels = config["d_model"], config["num_mel_bins"]
        self.total_frames = config["max_source_positions"]
        self.unpadded = padding == "none"
        self.margin = 0 if self.unpadded else margin
        # Not buffers: the features stay in float32 whatever the model is cast to.
        self._window = torch.hann_window(N_FFT)
        self._filters = melscale_fbanks(N_FFT // 2 + 1, 0, SAMPLE_RATE / 2, n_mels, SAMPLE_RATE, "slaney", "slaney").T
        with torch.device("meta"):
            self.conv1 = nn.Conv1d(n_mels, width, 3, padding=1)
            self.conv2 = nn.Conv1d(width, width, 3, stride=2, padding=1)
            self.embed_positions = Table(self.total_frames, width)
            self.layers = nn.ModuleList(
                EncoderLayer(width, config["encoder_attention_heads"], config["encoder_ffn_dim"])
                for _ in range(config["encoder_layers"])
            )
            self.layer_norm = nn.LayerNorm(width)
        self.time_code = Time2Vec(width) if position_code else None
        # Whisper has no time code to load, so a new one keeps its initial values.
        new = {name: w for name, w in self.state_dict().items() if checkpoint.is_whisper and not w.is_meta}
        checkpoint.load_into(self, "model.encoder.", lambda weights: new | weights)

        self.plan = PaddingPlan.full(self.total_frames)
        self.frozen: FrozenPadding | None = None
        if padding == "condensed":
            n_frozen = FROZEN_LAYERS.get((len(self.layers), width), 0) * freezes_padding
            if not (n_frozen and (path := fitted_path(checkpoint)).is_file()):
                key = fingerprint([PADDING_VERSION, checkpoint.digest, n_frozen, representatives])
                path = derived(f"padding_{key}", partial(self._save_padding, n_frozen, representatives)) / PADDING_FILE
            if n_frozen:
                self.frozen = FrozenPadding.read(path)
            else:
                self.plan = PaddingPlan(**safetensors.numpy.load_file(path))

    def n_frames(self, seconds: float) -> int:
        n_appended = len(self.frozen.states) if self.frozen else 0
        return len(self._layout(math.ceil(seconds * self.frames_per_second), self.frozen)[0]) + n_appended

    def forward(self, waveforms: Sequence[Tensor]) -> Encoding:
        # Frozen padding is of the weights as they were loaded.
        is_learning = self.frozen and any(weight.requires_grad for weight in self.parameters())
        audio_frames, inputs = self._inputs(waveforms, None if is_learning else self.frozen)
        (states,) = (self.graph or self.run_layers)(*inputs)
        states = self.layer_norm(states)
        if self.time_code is not None:
            seconds = torch.arange(states.shape[1], device=states.device) / self.frames_per_second
            states = states + self.time_code(seconds).to(states.dtype)
        return Encoding(states, inputs[3][:, 0, 0], audio_frames)

    def input_ranks(self) -> list[int]:
        return [tensor.ndim for tensor in self._inputs([torch.zeros(SAMPLE_RATE)], self.frozen)[1]]

    def run_layers(self, mel: Tensor, inside: Tensor, codes: Tensor, key_bias: Tensor, *frozen: Tensor) -> list[Tensor]:
        """`frozen` has each frozen layer's bias, keys and values, and then the padding's states after those layers."""
        hidden = functional.gelu(self.conv1(mel * inside)) * inside
        states = codes + functional.gelu(self.conv2(hidden)).transpose(1, 2)
        for number, layer in enumerate(self.layers):
            if len(own := frozen[3 * number : 3 * number + 3]) == 1:
                states = torch.cat([states, *own], 1)
            states = layer(states, *own) if len(own) == 3 else layer(states, key_bias)
        return [states]

    def _layout(self, audio_frames: int, frozen: FrozenPadding | None) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
        """The positions to compute, and how many frames each stands for."""
        kept = min(audio_frames + self.margin, self.total_frames)
        if not (self.unpadded or frozen):
            return self.plan.layout(kept)
        # With frozen padding, one more frame takes the convolutions' border, and stands for none.
        positions = np.arange(min(kept + bool(frozen), self.total_frames))
        return positions, (positions < kept).astype(np.int64)

    def _inputs(self, waveforms: Sequence[Tensor], frozen: FrozenPadding | None) -> tuple[list[int], list[Tensor]]:
        audio_frames = [math.ceil(len(waveform) / SAMPLES_PER_FRAME) for waveform in waveforms]
        if max(audio_frames) > self.total_frames:
            raise AudioTooLongError
        weight, layouts = self.conv1.weight, [self._layout(n_frames, frozen) for n_frames in audio_frames]
        positions, counts = (
            pad_sequence([torch.from_numpy(row) for row in rows], batch_first=True)
            for rows in zip(*layouts, strict=True)
        )
        # Zeros past a row's own end give its last frame the border that it would have alone.
        lengths = torch.tensor([2 * len(own) for own, _ in layouts])
        inside = (torch.arange(2 * positions.shape[1]) < lengths[:, None, None]).to(weight.device)
        with torch.autocast(weight.device.type, enabled=False):
            mel = self._log_mel(pad_sequence(list(waveforms), batch_first=True).to(weight.device), inside)

        key_bias, more = counts.log()[:, None, None], []
        if frozen:
            of_keys, of_states = frozen.biases(counts.sum(1).tolist())
            for own, keys, values in zip(of_keys, frozen.keys, frozen.values, strict=True):
                bias = torch.cat([key_bias.expand(-1, len(keys), -1, -1), own[:, :, None]], -1)
                more += [bias, keys.expand(len(bias), -1, -1, -1), values.expand(len(bias), -1, -1, -1)]
            more.append(frozen.states.expand(len(counts), -1, -1))
            key_bias = torch.cat([key_bias, of_states[:, None, None]], -1)
        codes = self.embed_positions(positions.to(weight.device))
        return audio_frames, [tensor.to(weight) for tensor in (mel, inside, codes, key_bias, *more)]

    @torch.no_grad()
    def _save_padding(self, n_frozen: int, representatives: int, folder: Path) -> None:
        if n_frozen:
            FrozenPadding.from_probes(partial(self._trace, n_frozen), SAMPLES_PER_FRAME).write(folder / PADDING_FILE)
        else:
            noise = 0.1 * torch.randn(PROBE_SAMPLES, generator=torch.Generator().manual_seed(0))
            # Before the last norm, the positions that soak up attention stand far apart.
            (states,) = self.run_layers(*self._inputs([noise], None)[1])
            plan = PaddingPlan.cluster(states[0].numpy(), representatives)
            (folder / PADDING_FILE).write_bytes(safetensors.numpy.save(vars(plan)))

    def _trace(self, n_frozen: int, waveform: Tensor) -> Trace:
        entering: list[Tensor] = []
        hooks = [layer.register_forward_pre_hook(lambda _, inputs: entering.append(inputs[0])) for layer in self.layers]
        (last_states,) = self.run_layers(*self._inputs([waveform], None)[1])
        for hook in hooks:
            hook.remove()
        layers = (layer for layer in self.layers if isinstance(layer, EncoderLayer))
        pairs = [
            layer.self_attn.keys_values(layer.self_attn_layer_norm(states))
            for layer, states in zip(layers, entering[:n_frozen], strict=False)
        ]
        keys, values = (torch.cat(side) for side in zip(*pairs, strict=True))
        return Trace(keys, values, entering[n_frozen][0], last_states[0])

    def _log_mel(self, waveforms: Tensor, inside: Tensor) -> Tensor:
        """Waveforms [B, samples], padded with silence, to features [B, mels, 2 * T]; `inside` is [B, 1, 2 * T]."""
        steps = inside.shape[-1]
        # With no margin, the STFT would mirror the audio at the end of the longest row, and of that row alone.
        padded = functional.pad(waveforms, (0, steps * HOP + N_FFT * self.unpadded - waveforms.shape[1]))
        spectrum = torch.stft(padded, N_FFT, HOP, window=self._window.to(padded.device), return_complex=True)
        power = spectrum.real.square() + spectrum.imag.square()
        mel = (self._filters.to(padded.device) @ power[..., :steps] * inside).clamp(min=1e-10).log10()
        return (torch.maximum(mel, mel.amax(dim=(1, 2), keepdim=True) - 8) + 4) / 4
