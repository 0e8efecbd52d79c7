"""Building a base model on the fastest path that agrees with its exact self."""

import logging
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

import torch
from torch import Tensor

from espnet2_reina.assets import derived
from espnet2_reina.errors import UserError
from espnet2_reina.files import fingerprint
from espnet2_reina.models import probe
from espnet2_reina.models.base_model import BaseModel
from espnet2_reina.models.builder import Components
from espnet2_reina.models.checkpoint import Checkpoint
from espnet2_reina.models.frozen_padding import fitted_path
from espnet2_reina.models.passes import Example
from espnet2_reina.runtime import graphs

logger = logging.getLogger(__name__)

# Part of the cache's key: raise it whenever the layers, the graphs or the check change.
VERSION = 2
PRECISIONS = {"fp32": torch.float32, "int8": torch.float32, "fp16": torch.float16, "bf16": torch.bfloat16}
# Narrower checkpoints miss 97% agreement on real speech, with condensed padding that is not fitted, and with int8.
NARROWEST_CONDENSED, NARROWEST_INT8 = 512, 768
NARROWEST_GRAPH = 256  # below this, torch is as quick
# On the probe. The stock checkpoints that pass on real speech stay under a third of it.
MOST_DIVERGENCE = 0.012
N_CHECKED = 3
CHOICE = "choice.txt"


class Arithmetic(NamedTuple):
    padding: str
    precision: str


def load_base(
    checkpoint: Checkpoint, components: Components, device: torch.device, padding: str | None, precision: str | None
) -> tuple[BaseModel, Arithmetic]:
    """A padding or a precision of None is chosen. One of the float precisions, if it is asked for, runs in torch."""
    if precision not in (None, *PRECISIONS):
        raise UserError(f"there is no precision {precision!r}; choose from {', '.join(PRECISIONS)}")
    if padding not in (None, "condensed", "full"):
        raise UserError(f"there is no padding {padding!r}; choose from condensed, full")
    components = components.on(checkpoint)
    has_graphs = device.type == "cpu" and precision in (None, "int8") and _can_be_traced(checkpoint, components)
    if precision == "int8" and not has_graphs:
        raise UserError("int8 is for Whisper and REINAStream on a CPU; leave the precision out")

    is_stock_shape, paddings = _is_stock_shape(components), _paddings(checkpoint, components, padding)
    precisions = [precision or ("fp16" if device.type == "cuda" and is_stock_shape else "fp32")]
    if has_graphs and not precision and is_stock_shape and checkpoint.config["d_model"] >= NARROWEST_INT8:
        precisions.insert(0, "int8")
    ladder = [*(Arithmetic(paddings[0], own) for own in precisions), Arithmetic(paddings[-1], precisions[-1])]

    paths = _Paths(checkpoint, components, has_graphs)
    *fast, exact = dict.fromkeys(ladder)
    chosen = paths.fastest_that_agrees(fast, exact) if fast else exact
    if chosen.padding == "full" and not padding:
        logger.info("%s is fully padded, since condensed padding would change its words too often", checkpoint.name)
    return paths.build(chosen).to(device, PRECISIONS[chosen.precision]), chosen


def default_padding(checkpoint: Checkpoint, components: Components) -> str:
    """The padding that `load_base` chooses, for training, which must hear what streams will."""
    components = components.on(checkpoint)
    *fast, exact = (Arithmetic(padding, "fp32") for padding in _paddings(checkpoint, components, None))
    paths = _Paths(checkpoint, components, has_graphs=False)
    return (paths.fastest_that_agrees(fast, exact) if fast else exact).padding


def _is_stock_shape(components: Components) -> bool:
    return components.encoder == components.decoder == "whisper"


def _can_be_traced(checkpoint: Checkpoint, components: Components) -> bool:
    is_built_in = components.encoder == "whisper" and components.decoder in ("whisper", "tagged")
    return is_built_in and checkpoint.config["d_model"] >= NARROWEST_GRAPH


def _paddings(checkpoint: Checkpoint, components: Components, asked: str | None) -> list[str]:
    """Those to try, the fastest first."""
    if components.encoder_conf.get("padding") == "none":
        return ["none"]
    if asked or not _is_stock_shape(components):
        return [asked or "condensed"]
    if checkpoint.config["d_model"] < NARROWEST_CONDENSED and not fitted_path(checkpoint).is_file():
        return ["full"]
    return ["condensed", "full"]


@torch.inference_mode()
def forced_log_probs(base: BaseModel, examples: Iterable[Example]) -> Tensor:
    """[positions, vocabulary], a few positions at a time, as a search computes them."""
    dtype = next(base.parameters()).dtype
    return torch.cat([base.log_probs(rows.to(dtype)) for rows in _forced_states(base, examples).split(8)])


def _forced_states(base: BaseModel, examples: Iterable[Example]) -> Tensor:
    return torch.cat([base.force([e.waveform], [e.prompt], [e.label])[0].states for e in examples])


def divergence(exact: Tensor, fast: Tensor) -> float:
    return float((exact.exp() * (exact - fast)).sum(-1).mean())


class _Paths:
    def __init__(self, checkpoint: Checkpoint, components: Components, has_graphs: bool) -> None:
        self._checkpoint = checkpoint
        self._components = components
        self._has_graphs = has_graphs

    def build(self, arithmetic: Arithmetic) -> BaseModel:
        base = self._in_torch(arithmetic.padding)
        if self._has_graphs:
            encoder = self._derived("encoder", arithmetic, partial(self._save_encoder, arithmetic))
            decoder = self._derived("decoder", arithmetic.padding, partial(self._save_decoder, arithmetic.padding))
            graphs.attach(base, encoder, decoder)
        return base

    def fastest_that_agrees(self, fast: Sequence[Arithmetic], exact: Arithmetic) -> Arithmetic:
        def choose(folder: Path) -> None:
            logger.info("checking the fast path of %s against the exact one; this is done once", self._checkpoint.name)
            expected, chosen = _probed(self._in_torch(exact.padding)), exact
            # From the slowest on, and in torch where that will do: a large model's graphs take gigabytes of disk.
            for arithmetic in reversed(fast):
                is_int8 = arithmetic.precision == "int8"
                found = divergence(
                    expected, _probed(self.build(arithmetic) if is_int8 else self._in_torch(arithmetic.padding))
                )
                logger.debug("%s: KL divergence %.4f", arithmetic, found)
                if found > MOST_DIVERGENCE:
                    break
                chosen = arithmetic
            (folder / CHOICE).write_text(" ".join(chosen))

        return Arithmetic(*(self._derived("choice", [fast, exact], choose) / CHOICE).read_text().split())

    def _save_encoder(self, arithmetic: Arithmetic, folder: Path) -> None:
        from espnet2_reina.runtime.quantising import watching_inputs

        base = self._in_torch(arithmetic.padding)
        with watching_inputs(base) as peaks:
            for waveform in probe.waveforms() if arithmetic.precision == "int8" else ():
                base.decoder.start(base.encoder([waveform]))
        graphs.save_encoder(base, peaks, folder)

    def _save_decoder(self, padding: str, folder: Path) -> None:
        base = self._in_torch(padding)
        graphs.save_decoder(base, lambda: _forced_states(base, _examples(base)), folder)

    def _in_torch(self, padding: str) -> BaseModel:
        """Weights are mapped from their file, and take memory only from their first use until the model is dropped."""
        return self._components.with_padding(padding).build_base(self._checkpoint)

    def _derived(self, kind: str, choices: object, make: Callable[[Path], object]) -> Path:
        parts = self._components.model_dump(include={"encoder", "encoder_conf", "decoder", "decoder_conf"})
        return derived(
            f"{kind}_{fingerprint([VERSION, self._checkpoint.digest, parts, self._has_graphs, choices])}", make
        )


def _probed(base: BaseModel) -> Tensor:
    return forced_log_probs(base, _examples(base))


def _examples(base: BaseModel) -> list[Example]:
    """On sentences that frozen padding is not made from. English is the one language that any Whisper is asked for."""
    prompt = base.tokenizer.prompt("en", "en")
    spoken = list(zip(probe.waveforms(), probe.sentences(), strict=True))[-N_CHECKED:]
    return [Example(w, prompt, base.tokenizer.label(s.english, prompt), []) for w, s in spoken]
