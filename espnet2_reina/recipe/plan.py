"""Where each step of a recipe writes, and all that it depends on. No torch, so finished stages are skipped fast."""

import json
from collections.abc import Iterator
from fnmatch import fnmatchcase
from functools import cached_property
from itertools import accumulate
from pathlib import Path
from statistics import median
from typing import TYPE_CHECKING, Any

from espnet2_reina.data.dump import ClipShard
from espnet2_reina.data.kaldi import has_audio, read_data_dir
from espnet2_reina.data.utterance import Utterance
from espnet2_reina.errors import UserError, located
from espnet2_reina.files import file_state, fingerprint
from espnet2_reina.models.checkpoint import BASE_FOLDER, POLICY_WEIGHTS, Checkpoint
from espnet2_reina.recipe.config import TRAINING_STAGES, RecipeConfig, RunOptions
from espnet2_reina.recipe.fingerprints import digest, fingerprint_rows, tree_state
from espnet2_reina.recipe.sources import FROM_OPTIONS, named_corpora
from espnet2_reina.recipe.step import Step
from espnet2_reina.streaming.settings import profile_settings

if TYPE_CHECKING:
    from espnet2_reina.scoring.results import Scoring
    from espnet2_reina.streaming.thresholds import Calibration

DATA, DOWNLOADS, DUMP, EXP = map(Path, ("data", "downloads", "dump", "exp"))
CALIBRATIONS = "calibrations.yaml"
LABEL_COUNTS = "counts.json"
TEACHER_FORCED = "teacher_forced.json"
EXAMPLE = "example.json"
OVERLAP_SUMMARY = "summary.txt"
ATTENTION_LAYER = "layer.txt"
HAS_WHOLE_STATES, HAS_CUES = "has_whole_states", "has_cues"
# The options of the paper's network and loss that need more than states and gains.
OPTIONS_WITH_CUES = ("confidence", "attention", "reachable_only", "alignment_weight")
# Part of the results' key: raise it when reports gain something.
REPORT_VERSION = 2
# Past this, looking at each audio file of a data directory takes too long for any stage but the dump's own.
LARGE_TABLES_BYTES = 32 << 20


class Plan:
    """Paths start at the recipe's folder, which is the working directory."""

    def __init__(self, options: RunOptions) -> None:
        self.options = options
        config = RecipeConfig.read(options.config)
        if options.policies:
            config = config.model_copy(update={"policies": [name.strip() for name in options.policies.split(",")]})
        with located(options.config):
            self.corpora = named_corpora(config, options)
            self.known_sets = list(dict.fromkeys(name for corpus in self.corpora for name in corpus.set_names()))
            config = config.variant(options.tag) if options.tag else config
            self.config = config = config.with_sets(self.known_sets)
            self.held_out_sets = list(dict.fromkeys([config.dev_set, *config.test_sets]))
            self.train_sets = list(config.train_sets | config.policy_sets)
            if {*self.train_sets} & {*self.held_out_sets}:
                raise UserError("a training set cannot also be a dev or test set")
        self.sets = [*self.train_sets, *self.held_out_sets]
        self.training_configs = config.training_configs()
        self.base_stages = [stage for stage in self.training_configs if stage < 3]
        self.model = options.model or config.model
        self.settings = profile_settings(config.profile).adjusted(padding=config.padding)
        self._suffix = f"_{options.tag}" if options.tag else ""
        self._dumps: dict[str, Step] = {}

    @cached_property
    def variants(self) -> dict[str, "Plan"]:
        plans = {tag: Plan(self.options.model_copy(update={"tag": tag})) for tag in self.config.variants}
        for plan in plans.values():
            plan._dumps = self._dumps
        return plans

    def checks(self) -> Step:
        inputs = [self.config.model_dump(), self.training_configs, self._outputs_of(self.origin), self.options.ngpu]
        return Step(1, EXP / f".checked{self._suffix}", [*inputs, self.options.gpu_cmd, self.options.cpu_cmd])

    def data(self) -> Step:
        # Public corpora can have millions of clips, and nobody edits those.
        sources = {(str(c.data.absolute()), not c.set_names()) for c in self.corpora if c.data}
        files = {path: tree_state(path, with_audio) for path, with_audio in sources}
        inputs = [self.config.corpus, self.config.corpus_conf, files, Path.cwd()]
        if self.known_sets or any(type(c.corpus).model_fields.keys() & FROM_OPTIONS for c in self.corpora):
            inputs += [[(c.label, c.reader, c.settings()) for c in self.corpora], self.sets_to_prepare]
        return Step(1, DATA, inputs)

    @cached_property
    def sets_to_prepare(self) -> list[str]:
        """Of the known ones, those that the main run or any variant uses, whichever of them this is."""
        main = Plan(self.options.model_copy(update={"tag": None})) if self.options.tag else self
        return [name for name in self.known_sets if any(name in run.sets for run in (main, *main.variants.values()))]

    def data_dir(self, name: str) -> Path:
        if not (DATA / name).is_dir():
            raise UserError(f"{DATA / name} is missing; run from --stage 1, or correct the set's name in the config")
        return DATA / name

    def utterances(self, name: str) -> Iterator[Utterance]:
        options = self.options
        return read_data_dir(self.data_dir(name), options.src_lang, options.allow_pipes, options.tgt_lang)

    def has_large_tables(self, name: str) -> bool:
        return sum(path.stat().st_size for path in self._tables(name)) > LARGE_TABLES_BYTES

    def is_spoken(self, name: str) -> bool:
        return has_audio(self.data_dir(name))

    def dump(self, name: str) -> Step:
        """It follows the data directory's content, so that a user's edits count."""
        if name not in self._dumps:
            if self.has_large_tables(name):
                rows = fingerprint({path.name: digest(path) for path in self._tables(name)})
                if not (DATA / name / "utt2tgt_lang").exists() and (self.options.src_lang or self.options.tgt_lang):
                    rows = fingerprint([rows, self.options.src_lang, self.options.tgt_lang])
            else:
                rows = fingerprint_rows((u.record(), file_state(u.audio)) for u in self.utterances(name))
            inputs = [rows, name in self.held_out_sets, *["indexed"] * self.is_indexed(name)]
            self._dumps[name] = Step(2, DUMP / "raw" / name, inputs)
        return self._dumps[name]

    def is_indexed(self, name: str) -> bool:
        """Its audio stays where it is. Held-out sets are small, and are always decoded in full."""
        return name not in self.held_out_sets and any(fnmatchcase(name, sets) for sets in self.config.indexed_sets)

    def overlap(self) -> Step:
        return Step(2, DUMP / "overlap", [(name, self.dump(name).require().key) for name in self.sets]).keyed()

    def uses_references(self, name: str) -> bool:
        """Else the model labels the set. A base that is yet to be trained cannot label even the dev set."""
        return self.config.labels == "reference" and (name in self.train_sets or bool(self.base_stages))

    def labels(self, name: str) -> Step:
        """Pairs of texts are used as they were dumped."""
        if not self.is_spoken(name):
            return self.dump(name)
        config = self.config
        choice: list[Any] = [config.teacher_forced_clips]
        if name in self.train_sets:
            choice = [config.labels, config.train_seconds, self.seconds_per_train_set]
            choice += [config.text_translation.model_dump(exclude={"batch_size"})] if config.text_translation else []
            choice += [self.settings.chunk] * (config.cuts == "stream")
        if self.base_stages and self.uses_references(name):
            return Step(3, DUMP / "labels" / name, [self._rows(name), choice]).keyed()
        search = (self.settings.beam, self.settings.patience)
        return Step(
            3, DUMP / "labels" / name, [self._rows(name), self._outputs_of(self.origin), search, choice]
        ).keyed()

    def label_counts(self, name: str) -> dict[str, int]:
        return json.loads((self.labels(name).require().folder / LABEL_COUNTS).read_bytes())

    def tokens(self) -> Step | None:
        """None if the tokenizer is Whisper's, or nothing is trained that could change it."""
        if not self.base_stages or (self.config.tokenizer == "own" and self.origin.is_whisper):
            return None
        kind = [self.config.tokenizer, self.config.vocabulary_size, self._files(self.origin)]
        return Step(4, DATA / "tokens", [kind, self._mix(), self.transcribes]).keyed()

    def base_training(self, stage: int) -> Step:
        tokens = self.tokens()
        data = [self._mix(), self.labels(self.config.dev_set).require().key, tokens and tokens.require().key]
        start = [self._files(self.start_of(stage)), self.settings.padding]
        inputs = [start, data, self.training_configs[stage], self.options.seed]
        return Step(4 + stage, EXP / TRAINING_STAGES[stage], inputs).keyed()

    def start_of(self, stage: int) -> Checkpoint:
        """The base that a training stage starts from: that of the stage before it."""
        earlier = [before for before in self.base_stages if before < stage]
        return (
            Checkpoint(str(self.base_training(earlier[-1]).require().folder / BASE_FOLDER)) if earlier else self.origin
        )

    @cached_property
    def policy_sets(self) -> dict[str, float]:
        """By default, the training sets that have translated speech."""
        asked = self.config.policy_sets or self.config.train_sets
        usable = {
            name: ratio for name, ratio in asked.items() if self.is_spoken(name) and self.label_counts(name)["kept"]
        }
        if not usable or (self.config.policy_sets and usable != asked):
            raise UserError(f"a policy needs translated speech, and {', '.join(asked.keys() - usable)} has none")
        return usable

    @cached_property
    def network_configs(self) -> dict[str, dict[str, Any]]:
        """The training config of each policy that has a network. DiG-SST's differs from REINA's in its loss alone."""
        own = self.training_configs[3]
        loss = {"policy_loss": "divergence", "policy_loss_conf": self.config.dig_sst_loss_conf}
        return {"reina": own} | ({"dig-sst": own | loss} if "dig-sst" in self.config.policies else {})

    def attention_layer(self) -> Step | None:
        """Whisper names its alignment heads. A new decoder's layer is picked on dev, unless a config has."""
        described = (self.checkpoint.config.get("components", {}), self.training_configs[3])
        given = any((config.get("decoder_conf") or {}).get("attention_layer") is not None for config in described)
        if described[0].get("decoder") != "tagged" or given:
            return None
        inputs = [
            self.labels(self.config.dev_set).require().key,
            self._outputs_of(self.checkpoint),
            self.settings.chunk,
        ]
        return Step(7, EXP / "attention", inputs).keyed()

    def cuts_at_random(self, name: str) -> bool:
        """Else at every chunk."""
        return name in self.train_sets and self.config.cuts == "random"

    def passes(self, name: str) -> Step:
        cuts = [self.config.cuts_per_clip, self.options.seed] if self.cuts_at_random(name) else self.settings.chunk
        trained = [self._outputs_of(self.checkpoint)] if self.base_stages else []
        if name in self.held_out_sets and (picked := self.attention_layer()):
            trained.append(picked.key)
        losses = {config.get("policy_loss", "reina") for config in self.network_configs.values()}
        own = self.training_configs[3]
        options = (own.get("policy_network_conf") or {}) | (own.get("policy_loss_conf") or {})
        cued = own.get("policy_network") == "mlp" or "replay" in losses or any(map(options.get, OPTIONS_WITH_CUES))
        needs = (HAS_WHOLE_STATES,) * (losses != {"reina"}) + (HAS_CUES,) * cued
        return Step(7, DUMP / "passes" / name, [self.labels(name).require().key, cuts, *trained], needs).keyed()

    def is_cached(self, name: str) -> bool:
        totals = accumulate(clip.seconds for clip in ClipShard(self.labels(name).require().folder))
        return all(seconds <= 3600 * self.config.cache_up_to_hours for seconds in totals)

    def policy(self, name: str = "reina") -> Step:
        corpora = [
            ((self.passes if self.is_cached(corpus) else self.labels)(corpus).key, ratio)
            for corpus, ratio in self.policy_sets.items()
        ]
        inputs = [corpora, self.passes(self.config.dev_set).key, self.network_configs[name], self.options.seed]
        return Step(7, EXP / ("policy" if name == "reina" else name), inputs).keyed()

    @cached_property
    def network_weights(self) -> dict[str, Path]:
        return {name: self.policy(name).require().folder / POLICY_WEIGHTS for name in self.network_configs}

    def calibration(self) -> Step:
        inputs = [self.policy().key, *map(digest, self.network_weights.values()), self.config.policies]
        inputs += ["safeguards"] * self.settings.safeguards
        return Step(8, EXP / "calibration", inputs).keyed()

    def calibrations(self) -> list["Calibration"]:
        from espnet2_reina.streaming.thresholds import Calibrations

        return Calibrations.read(self.calibration().folder / CALIBRATIONS).calibrations

    def decode(self, name: str) -> Step:
        inputs = [self._calibrated(), self._rows(name), self.labels(name).key, self.config.latencies]
        inputs += filter(
            None, [self.config.example_latency, self.config.timed, self.config.nose_bounds, self.config.published]
        )
        inputs += [self.config.nose_on] * (self.config.nose_on != "AL")
        return Step(9, EXP / f"decode{self._suffix}" / name, inputs)

    def results(self) -> Step:
        inputs: list[Any] = [(name, self.decode(name).require().key) for name in self.config.test_sets]
        inputs += [(tag, variant.results().key) for tag, variant in self.variants.items()]
        return Step(10, EXP / f"results{self._suffix}", [*inputs, self.config.normalise, REPORT_VERSION])

    def packed_model(self) -> Step:
        return Step(11, EXP / f"model{self._suffix}", self._calibrated())

    @property
    def seconds_per_train_set(self) -> float | None:
        hours = self.options.max_hours
        return None if hours is None else 3600 * hours / sum(map(self.is_spoken, self.train_sets))

    @property
    def example_latency(self) -> float:
        """The one of the recipe's latencies that is nearest to the wish, or else to their median."""
        wish = self.config.example_latency or median(self.config.latencies)
        return min(self.config.latencies, key=lambda latency: abs(latency - wish))

    def scoring(self, name: str) -> "Scoring":
        from espnet2_reina.scoring.published import published_results
        from espnet2_reina.scoring.results import Scoring

        published = published_results(self.config.published_for(name))
        return Scoring(
            normalise=self.config.normalise or bool(published and published.normalise),
            bounds_by_direction=self.config.nose_bounds,
            bounds_on=self.config.nose_on,
            published=published,
            example_latency=self.example_latency,
        )

    @property
    def transcribes(self) -> bool:
        return any("asr" in (self.training_configs[stage].get("tasks") or ["asr"]) for stage in self.base_stages)

    @cached_property
    def origin(self) -> Checkpoint:
        """The model that the recipe starts from."""
        return Checkpoint(self.model)

    @cached_property
    def checkpoint(self) -> Checkpoint:
        """The base that the policy sits on."""
        return self.start_of(3)

    def _outputs_of(self, checkpoint: Checkpoint) -> object:
        """All that decides a frozen model's outputs."""
        parts = [self.training_configs[3].get(key) for key in ("encoder", "encoder_conf", "decoder", "decoder_conf")]
        return [self._files(checkpoint), parts, self.settings.padding, *filter(None, [self.config.padding])]

    def _tables(self, name: str) -> list[Path]:
        return sorted(path for path in self.data_dir(name).iterdir() if path.is_file())

    def _files(self, checkpoint: Checkpoint) -> list[str]:
        return [digest(path) for path in checkpoint.files]

    def _mix(self) -> object:
        return [(self.labels(name).require().key, ratio) for name, ratio in self.config.train_sets.items()]

    def _rows(self, name: str) -> str:
        return digest(self.dump(name).require().folder / ClipShard.file_name)

    def _calibrated(self) -> object:
        calibration = self.calibration().require()
        return [calibration.key, digest(calibration.folder / CALIBRATIONS)]
