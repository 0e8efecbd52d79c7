"""Where each step of a recipe writes, and all that it depends on. No torch, so finished stages are skipped fast."""

from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from espnet2_reina.config import read_yaml
from espnet2_reina.data.dump import ClipShard
from espnet2_reina.data.kaldi import read_data_dir
from espnet2_reina.data.utterance import Utterance
from espnet2_reina.errors import UserError
from espnet2_reina.files import file_digest
from espnet2_reina.models.whisper_checkpoint import WhisperCheckpoint
from espnet2_reina.recipe.config import RecipeConfig, RunOptions
from espnet2_reina.recipe.step import Step, file_state, fingerprint
from espnet2_reina.streaming.settings import profile_settings

if TYPE_CHECKING:
    from espnet2_reina.models.builder import Components
    from espnet2_reina.streaming.translator import StreamingTranslator

DATA, DOWNLOADS, DUMP, EXP = map(Path, ("data", "downloads", "dump", "exp"))
POLICY_WEIGHTS = "policy.safetensors"
CALIBRATIONS = "calibrations.yaml"
LABEL_COUNTS = "counts.json"
TEACHER_FORCED = "teacher_forced.json"


class Plan:
    """Paths start at the recipe's folder, which is the working directory."""

    def __init__(self, options: RunOptions) -> None:
        self.options = options
        self.config = RecipeConfig.read(options.config)
        self.training_config = read_yaml(self.config.policy_config)
        self.model = options.model or self.config.model
        self.settings = profile_settings(self.config.profile)
        self.held_out_sets = list(dict.fromkeys([self.config.dev_set, *self.config.test_sets]))
        self.sets = [*self.config.train_sets, *self.held_out_sets]
        if len(set(self.sets)) < len(self.sets):
            raise UserError(f"{options.config}: a training set cannot also be a dev or test set")
        self._suffix = f"_{options.tag}" if options.tag else ""
        self._dumps: dict[str, Step] = {}

    def checks(self) -> Step:
        inputs = [self.config.model_dump(), self.training_config, self._base, self.options.ngpu]
        return Step(1, EXP / ".checked", inputs)

    def data(self) -> Step:
        source = self.options.data
        files = {str(path.absolute()): file_state(path) for path in (source.rglob("*") if source else ())}
        return Step(1, DATA, [self.config.corpus, self.config.corpus_conf, files, Path.cwd()])

    def utterances(self, name: str) -> list[Utterance]:
        if not (DATA / name).is_dir():
            raise UserError(f"{DATA / name} is missing; run from --stage 1, or correct the set's name in the config")
        return read_data_dir(DATA / name, allow_pipes=self.options.allow_pipes)

    def dump(self, name: str) -> Step:
        """It follows the data directory's content, so that a user's edits count."""
        if name not in self._dumps:
            rows = fingerprint([(vars(u), file_state(Path(u.audio))) for u in self.utterances(name)])
            self._dumps[name] = Step(2, DUMP / "raw" / name, [rows, name in self.held_out_sets])
        return self._dumps[name]

    def labels(self, name: str) -> Step:
        config = self.config
        choice: list[Any] = [config.teacher_forced_clips]
        if name in config.train_sets:
            choice = [config.labels, config.train_seconds, self.seconds_per_train_set]
        search = (self.settings.beam, self.settings.patience)
        inputs = [self._audio(name), self._base, search, choice]
        return Step(3, DUMP / "labels" / name, inputs).keyed()

    def passes(self, name: str) -> Step:
        """Random cuts for a training set; a cut at every chunk for the others."""
        cuts = [self.config.cuts_per_clip, self.options.seed] if name in self.config.train_sets else self.settings.chunk
        return Step(7, DUMP / "passes" / name, [self.labels(name).require().key, cuts]).keyed()

    def is_cached(self, name: str) -> bool:
        seconds = sum(clip.seconds for clip in ClipShard(self.labels(name).require().folder))
        return seconds <= 3600 * self.config.cache_up_to_hours

    def policy(self) -> Step:
        corpora = [
            ((self.passes if self.is_cached(name) else self.labels)(name).key, ratio)
            for name, ratio in self.config.train_sets.items()
        ]
        inputs = [corpora, self.passes(self.config.dev_set).key, self.training_config, self.options.seed]
        return Step(7, EXP / "policy", inputs).keyed()

    def calibration(self) -> Step:
        policy = self.policy().require()
        inputs = [policy.key, file_digest(policy.folder / POLICY_WEIGHTS), self.config.policies]
        return Step(8, EXP / "calibration", inputs).keyed()

    def decode(self, name: str) -> Step:
        inputs = [self._calibrated(), self._audio(name), self.labels(name).key, self.config.latencies]
        return Step(9, EXP / f"decode{self._suffix}" / name, inputs)

    def results(self) -> Step:
        inputs = [(name, self.decode(name).require().key) for name in self.config.test_sets]
        return Step(10, EXP / f"results{self._suffix}", inputs)

    def packed_model(self) -> Step:
        return Step(11, EXP / f"model{self._suffix}", self._calibrated())

    @property
    def seconds_per_train_set(self) -> float | None:
        hours = self.options.max_hours
        return None if hours is None else 3600 * hours / len(self.config.train_sets)

    @cached_property
    def checkpoint(self) -> WhisperCheckpoint:
        return WhisperCheckpoint(self.model)

    @cached_property
    def components(self) -> "Components":
        from espnet2_reina.models.builder import Components

        return Components.pick(self.training_config)

    @cached_property
    def base_translator(self) -> "StreamingTranslator":
        return self.translator(None)

    def translator(self, policy_weights: Path | None) -> "StreamingTranslator":
        from espnet2_reina.streaming.translator import StreamingTranslator, find_device

        device = find_device("cuda" if self.options.ngpu else "cpu")
        return StreamingTranslator.assemble(
            self.model, self.checkpoint, self.components, self.config.profile, device, policy_weights
        )

    @cached_property
    def _base(self) -> object:
        """All that decides the frozen model's outputs."""
        parts = [self.training_config.get(key) for key in ("encoder", "encoder_conf", "decoder", "decoder_conf")]
        return [[file_digest(path) for path in self.checkpoint.files], parts, self.settings.padding]

    def _audio(self, name: str) -> str:
        return file_digest(self.dump(name).require().folder / ClipShard.file_name)

    def _calibrated(self) -> object:
        calibration = self.calibration().require()
        return [calibration.key, file_digest(calibration.folder / CALIBRATIONS)]
