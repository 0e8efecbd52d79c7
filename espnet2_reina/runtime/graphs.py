"""Saving a model's graphs, and running them in place of its torch code."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import onnxruntime
import torch
from torch import Tensor

from espnet2_reina.models.base_model import BaseModel
from espnet2_reina.models.cached_decoder import CachedDecoder
from espnet2_reina.models.whisper_decoder import WhisperDecoder
from espnet2_reina.models.whisper_encoder import WhisperEncoder


class Session:
    def __init__(self, path: Path) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = torch.get_num_threads()
        options.log_severity_level = 3
        # Each session has threads of its own, which must not spin while another one works.
        options.add_session_config_entry("session.force_spinning_stop", "1")
        # Shapes differ from call to call, so a plan for each would only pile up.
        options.enable_mem_pattern = False
        self._session = onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])

    def __call__(self, *inputs: Tensor) -> Sequence[Tensor]:
        arrays = {f"input{number}": tensor.contiguous().numpy() for number, tensor in enumerate(inputs)}
        return [torch.from_numpy(array) for array in self._session.run(None, arrays)]


def _parts(base: BaseModel) -> tuple[WhisperEncoder, CachedDecoder]:
    assert isinstance(base.encoder, WhisperEncoder) and isinstance(base.decoder, CachedDecoder)
    return base.encoder, base.decoder


def save_encoder(base: BaseModel, peaks: dict[int, Tensor], folder: Path) -> None:
    """All that works on the audio's frames. Layers whose inputs' `peaks` are given are in int8."""
    from espnet2_reina.runtime.quantising import Int8Projection
    from espnet2_reina.runtime.tracing import trace

    encoder, decoder = _parts(base)
    trace(encoder.run_layers, encoder.input_ranks(), Int8Projection(peaks), folder / "encoder.onnx")
    trace(decoder.project_audio, [3], Int8Projection(peaks), folder / "audio.onnx")


def save_decoder(base: BaseModel, states: Callable[[], Tensor], folder: Path) -> None:
    """Never in int8, whose rounding would turn float noise into other words for another batch.

    `states` gives some of its outputs.
    """
    from espnet2_reina.runtime.quantising import Int8Projection
    from espnet2_reina.runtime.tracing import float_projection, trace

    _, decoder = _parts(base)
    trace(decoder.run_layers, decoder.input_ranks(), float_projection, folder / "decoder.onnx")
    if isinstance(decoder, WhisperDecoder):
        # The states share a large mean, and so do the tokens. Each would multiply the other's rounding errors.
        seen, common = states(), decoder.embed_tokens.weight.mean(0, keepdim=True)
        mean, weight = seen.mean(0), decoder.embed_tokens.weight - common
        project = Int8Projection({id(weight): (seen - mean).abs().amax(0)})
        trace(
            lambda rows: [project(rows + -mean, weight, weight @ mean) + rows @ common.T],
            [2],
            float_projection,
            folder / "logits.onnx",
        )


def attach(base: BaseModel, encoder_folder: Path, decoder_folder: Path) -> None:
    encoder, decoder = _parts(base)
    paths = [*encoder_folder.glob("*.onnx"), *decoder_folder.glob("*.onnx")]
    with ThreadPoolExecutor(2) as pool:
        sessions = dict(zip((path.stem for path in paths), pool.map(Session, paths), strict=True))
    encoder.graph, decoder.audio_graph, decoder.graph = (sessions[name] for name in ("encoder", "audio", "decoder"))
    base.has_graphs = True
    if isinstance(decoder, WhisperDecoder):
        decoder.rough_logits = sessions["logits"]
