"""A loaded model with its policies and thresholds: the way in for programs and commands."""

import logging
import math
import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path

import safetensors.torch
import torch

from espnet2_reina.data.languages import language_code
from espnet2_reina.errors import UserError
from espnet2_reina.files import tidy
from espnet2_reina.models.base_model import BaseModel
from espnet2_reina.models.builder import Components
from espnet2_reina.models.checkpoint import PACKED_DESCRIPTION, Checkpoint, refuse_transcribers
from espnet2_reina.models.interfaces import AbsPolicyNetwork
from espnet2_reina.runtime.loading import Arithmetic, load_base
from espnet2_reina.streaming.engine import Engine
from espnet2_reina.streaming.packed import PackedModel
from espnet2_reina.streaming.policies import policy_class
from espnet2_reina.streaming.policies.base import AbsPolicy, Options
from espnet2_reina.streaming.settings import DEFAULT_LATENCY, DEFAULT_MODEL, SearchSettings, profile_settings
from espnet2_reina.streaming.shipped import FOR_ANY_WHISPER, shipped_policy
from espnet2_reina.streaming.state import StreamState, Track
from espnet2_reina.streaming.stream import Stream
from espnet2_reina.streaming.thresholds import (
    WHISPER_THRESHOLDS,
    Calibration,
    WhisperThresholds,
    best_calibration,
    choose_threshold,
    superseded,
)

logger = logging.getLogger(__name__)

# The rest of Whisper's 448 positions is for the translation.
MOST_PROMPT_TOKENS = 160
MOST_NOTES = 1000


class StreamingTranslator:
    def __init__(
        self,
        name: str,
        base: BaseModel,
        profile: str,
        networks: Mapping[str, AbsPolicyNetwork] | None = None,
        calibrations: Sequence[Calibration] = (),
        arithmetic: Arithmetic | None = None,
    ) -> None:
        self.name = name
        self.base = base
        self.profile = profile
        self.arithmetic = arithmetic or Arithmetic(profile_settings(profile).padding, "fp32")
        self.networks = networks or {}
        self.calibrations = calibrations
        self.packed: tuple[PackedModel, Path] | None = None  # the description of its networks, and their folder
        self.notes: list[str] = []  # where the thresholds that were used did not fit the request
        self._policies: dict[tuple[object, ...], AbsPolicy] = {}
        self._caveats: list[str] = []

    @classmethod
    def from_pretrained(
        cls,
        model: str | os.PathLike[str] = DEFAULT_MODEL,
        *,
        profile: str | None = None,
        device: str | None = None,
        precision: str | None = None,
        padding: str | None = None,
        threads: int | None = None,
    ) -> "StreamingTranslator":
        """Load a packed model, or a Whisper checkpoint by hub name or folder.

        Under the `live` profile, a precision or a padding that is not given is the fastest that keeps the quality.
        """
        if threads is not None:
            if threads < 1:
                raise UserError(f"the number of threads must be at least 1, not {threads}")
            torch.set_num_threads(threads)
        place = find_device(device)
        name, folder = os.fspath(model), Path(model)
        own = PackedModel.open(folder) if (folder / PACKED_DESCRIPTION).is_file() else None
        refuse_transcribers(name)
        checkpoint = Checkpoint(name)
        if not (own or checkpoint.is_whisper):
            return cls.assemble(name, checkpoint, Components(), profile or "live", place, None, padding, precision)

        folder = folder if own else shipped_policy(checkpoint)
        packed = own or PackedModel.open(folder)
        profile, weights = profile or packed.profile, packed.weights_in(folder)
        translator = cls.assemble(name, checkpoint, packed.components, profile, place, weights, padding, precision)
        is_bound = not all(network.fits_any_base for network in translator.networks.values())
        if is_bound and packed.base_digest and packed.base_digest != checkpoint.identity:
            raise UserError(
                f"the policy of {name} was trained on {packed.base_model}, and its base is another model; "
                "put that one back, or train a policy for this one with the custom recipe"
            )
        translator.calibrations, translator.packed = packed.calibrations, (packed, folder)
        if not own:
            translator._use_whisper_thresholds(checkpoint, is_stock=folder != FOR_ANY_WHISPER)
        return translator

    @classmethod
    def assemble(
        cls,
        name: str,
        checkpoint: Checkpoint,
        components: Components,
        profile: str,
        device: torch.device,
        network_weights: Mapping[str, Path] | None = None,
        padding: str | None = None,
        precision: str | None = None,
    ) -> "StreamingTranslator":
        if (own := profile_settings(profile).padding) != "condensed":
            padding, precision = padding or own, precision or "fp32"
        base, arithmetic = load_base(checkpoint, components, device, padding, precision)
        networks = {}
        for policy, path in (network_weights or {}).items():
            networks[policy] = components.build_policy_network(base).eval().requires_grad_(False).to(device)
            try:
                networks[policy].load_state_dict(safetensors.torch.load_file(path))
            except (OSError, RuntimeError, safetensors.SafetensorError):
                raise UserError(f"{path} is missing, damaged or made for another model") from None
        return cls(name, base, profile, networks, arithmetic=arithmetic)

    def stream(
        self,
        source_lang: str | None = None,
        target_lang: str = "en",
        *,
        policy: str | None = None,
        latency: float | None = None,
        threshold: float | None = None,
        chunk: float | None = None,
        beam: int | None = None,
        prompt: str | None = None,
    ) -> Stream:
        """Start a translation, detecting the source language if none is given.

        `latency` is the LAAL to aim for, in seconds; `threshold` sets the policy directly. `prompt` holds terms.
        """
        tokenizer, target = self.base.tokenizer, language_code(target_lang)
        source = language_code(source_lang) if source_lang and source_lang != "auto" else None
        prompts = {source: tokenizer.prompt(source, target)} if source else tokenizer.source_prompts(target)
        engine, direction = self.engine(chunk, beam), source and f"{source}-{target}"
        track = self.track(policy or self.default_policy(), direction, engine.settings, latency, threshold)
        return Stream(engine, StreamState(prompts, [track], terms=self._terms(prompt or ""), language=source))

    def _terms(self, prompt: str) -> tuple[int, ...]:
        tokenizer = self.base.tokenizer
        if re.search("[\ud800-\udfff]", prompt):  # Python's stand-ins for bytes that it could not decode
            raise UserError("the prompt is not UTF-8 text; convert it, as with `iconv -f latin1`")
        terms = tuple(tokenizer.encode(tidy(prompt))) if prompt.strip() else ()
        if terms and not tokenizer.with_context((), terms):
            raise UserError("this model takes no prompt; only Whisper does")
        if len(terms) > MOST_PROMPT_TOKENS:
            raise UserError(f"the prompt has {len(terms)} tokens; shorten it to {MOST_PROMPT_TOKENS}")
        return terms

    def engine(self, chunk: float | None = None, beam: int | None = None) -> Engine:
        padding = "none" if self.base.encoder.unpadded else self.arithmetic.padding
        return Engine(self.base, profile_settings(self.profile).adjusted(chunk=chunk, beam=beam, padding=padding))

    def default_policy(self) -> str:
        if "reina" in self.networks:
            return "reina"
        if not self._policies:  # said once, not for each stream
            logger.info("%s has no trained REINA policy, so the edatt policy is used", self.name)
        return "edatt"

    def policy(self, name: str, options: Options | None = None) -> AbsPolicy:
        """One object for the same options, so that the engine scores its tracks together."""
        if (key := (name, *(options or {}).items())) not in self._policies:
            kind = policy_class(name)
            self._policies[key] = kind(self.base, self.networks.get(kind.network_name)).with_options(options or {})
        return self._policies[key]

    def track(
        self,
        policy: str,
        direction: str | None,
        settings: SearchSettings,
        latency: float | None,
        threshold: float | None,
    ) -> Track:
        """An empty translation at an operating point. The direction is None while the language is unknown."""
        if latency is not None and threshold is not None:
            raise UserError("give a latency or a threshold, not both")
        if latency is not None and not 0 < latency < math.inf:
            raise UserError(f"the latency must be a positive number of seconds, not {latency}")
        if threshold is not None and math.isnan(threshold):
            raise UserError("the threshold must be a number")
        calibration = best_calibration(self.calibrations, policy, direction, settings)
        chosen = self.policy(policy, calibration.options if calibration else None)
        if threshold is None and not chosen.waits_for_end:
            threshold, notes = choose_threshold(
                self.calibrations, policy, direction, settings, latency or DEFAULT_LATENCY
            )
            for note in (*self._caveats, *notes):
                # A server's clients can ask for any number of latencies.
                if note not in self.notes and len(self.notes) < MOST_NOTES:
                    logger.warning(note)
                    self.notes.append(note)
        return Track(chosen, threshold or 0.0)

    def _use_whisper_thresholds(self, checkpoint: Checkpoint, is_stock: bool) -> None:
        by_layers, layers = WhisperThresholds.read(WHISPER_THRESHOLDS).by_layers, checkpoint.config["encoder_layers"]
        nearest = min(by_layers, key=lambda known: abs(known - layers))
        # A size's ladder for reina is that of the policy for any Whisper, and replaces that policy's own.
        sized = [found for found in by_layers[nearest] if not (is_stock and found.policy == "reina")]
        self.calibrations = superseded(self.calibrations, sized)
        if not is_stock:
            self._caveats.append(f"the thresholds were not calibrated on {self.name}; the latency may differ")
        if not checkpoint.generation.get("alignment_heads"):
            self._caveats.append(f"{self.name} names no alignment heads; run reina calibrate, which picks them")


def find_device(name: str | None) -> torch.device:
    """The named device; by default the GPU if there is one."""
    name = name or ("cuda" if torch.cuda.is_available() else "cpu")
    try:
        return torch.zeros(1, device=name).device
    except (RuntimeError, AssertionError, ImportError):
        raise UserError(f"the device {name!r} is not available here; use cpu") from None
