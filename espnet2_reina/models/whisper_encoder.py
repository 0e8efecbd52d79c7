"""Whisper's encoder, on its 30 s of padding, on a condensed stand-in for it, or fine-tuned to need none."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Literal

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.utils.rnn import pad_sequence
from torchaudio.functional import melscale_fbanks
from typeguard import typechecked

from espnet2_reina.data.audio import SAMPLE_RATE, AudioTooLongError
from espnet2_reina.errors import UserError
from espnet2_reina.models.checkpoint import Checkpoint
from espnet2_reina.models.condensed_padding import PaddingPlan
from espnet2_reina.models.interfaces import AbsSpeechEncoder, Encoding
from espnet2_reina.models.layers import Layer, Table
from espnet2_reina.models.time2vec import Time2Vec

N_FFT = 400
HOP = 160
SAMPLES_PER_FRAME = 2 * HOP
PROBE_SAMPLES = SAMPLE_RATE // 2
# The STFT window and the convolutions carry the audio this far into the padding.
MIN_MARGIN = 3


class EncoderLayer(Layer):
    def forward(self, states: Tensor, key_bias: Tensor) -> Tensor:
        return self.run(self._compute, states, key_bias)

    def _compute(self, states: Tensor, key_bias: Tensor) -> Tensor:
        normed = self.self_attn_layer_norm(states)
        attended = self.self_attn(self.self_attn.queries(normed), *self.self_attn.keys_values(normed), key_bias)
        return self.feed_forward(states + attended)


class WhisperEncoder(AbsSpeechEncoder):
    frames_per_second = SAMPLE_RATE // SAMPLES_PER_FRAME

    @typechecked
    def __init__(
        self,
        checkpoint: Checkpoint,
        padding: Literal["condensed", "full", "none"] = "condensed",
        margin: int = 25,
        representatives: int = 48,
        position_code: Literal["time2vec"] | None = None,
    ) -> None:
        super().__init__()
        if margin < MIN_MARGIN or representatives < 1:
            raise UserError(f"margin must be at least {MIN_MARGIN}, and representatives at least 1")
        config = checkpoint.config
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
        if padding == "condensed":
            self.plan = PaddingPlan.cached(self.parameters(), representatives, self._probe)

    def n_frames(self, seconds: float) -> int:
        return len(self._layout(math.ceil(seconds * self.frames_per_second))[0])

    def forward(self, waveforms: Sequence[Tensor]) -> Encoding:
        encoding = self._before_norm(waveforms)
        states = self.layer_norm(encoding.states)
        if self.time_code is not None:
            seconds = torch.arange(states.shape[1], device=states.device) / self.frames_per_second
            states = states + self.time_code(seconds).to(states.dtype)
        return replace(encoding, states=states)

    def _layout(self, audio_frames: int) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
        if self.unpadded:
            return np.arange(audio_frames), np.ones(audio_frames, np.int64)
        return self.plan.layout(audio_frames + self.margin)

    @torch.no_grad()
    def _probe(self) -> NDArray[np.float32]:
        """States of a little noise. Before the last norm, the positions that soak up attention stand far apart."""
        noise = 0.1 * torch.randn(PROBE_SAMPLES, generator=torch.Generator().manual_seed(0))
        return self._before_norm([noise]).states[0].numpy()

    def _before_norm(self, waveforms: Sequence[Tensor]) -> Encoding:
        audio_frames = [math.ceil(len(waveform) / SAMPLES_PER_FRAME) for waveform in waveforms]
        if max(audio_frames) > self.total_frames:
            raise AudioTooLongError
        weight = self.conv1.weight
        positions, counts = (
            pad_sequence([torch.from_numpy(row) for row in rows], batch_first=True).to(weight.device)
            for rows in zip(*map(self._layout, audio_frames), strict=True)
        )

        # Zeros past a row's own end give its last frame the border that it would have alone.
        inside = (counts > 0).repeat_interleave(2, dim=1)[:, None]
        with torch.autocast(weight.device.type, enabled=False):
            mel = self._log_mel(pad_sequence(list(waveforms), batch_first=True).to(weight.device), inside)
        hidden = functional.gelu(self.conv1(mel.to(weight.dtype) * inside)) * inside
        states = self.embed_positions(positions) + functional.gelu(self.conv2(hidden)).transpose(1, 2)
        key_bias = counts.log().to(weight.dtype)
        for layer in self.layers:
            states = layer(states, key_bias[:, None, None])
        return Encoding(states, key_bias, audio_frames)

    def _log_mel(self, waveforms: Tensor, inside: Tensor) -> Tensor:
        """Waveforms [B, samples], padded with silence, to features [B, mels, 2 * T]; `inside` is [B, 1, 2 * T]."""
        steps = inside.shape[-1]
        # With no margin, the STFT would mirror the audio at the end of the longest row, and of that row alone.
        padded = functional.pad(waveforms, (0, steps * HOP + N_FFT * self.unpadded - waveforms.shape[1]))
        spectrum = torch.stft(padded, N_FFT, HOP, window=self._window.to(padded.device), return_complex=True)
        power = spectrum.real.square() + spectrum.imag.square()
        mel = (self._filters.to(padded.device) @ power[..., :steps] * inside).clamp(min=1e-10).log10()
        return (torch.maximum(mel, mel.amax(dim=(1, 2), keepdim=True) - 8) + 4) / 4
