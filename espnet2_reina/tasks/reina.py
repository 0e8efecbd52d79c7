"""The ESPnet task."""

import argparse
import math
from collections.abc import Callable
from pathlib import Path
from typing import ClassVar

from espnet2.iterators.abs_iter_factory import AbsIterFactory
from espnet2.tasks.abs_task import AbsTask, IteratorOptions
from espnet2.train.class_choices import ClassChoices
from espnet2.train.distributed_utils import DistributedOption
from espnet2.utils.nested_dict_action import NestedDictAction
from torch.distributed import get_rank, get_world_size
from typeguard import typechecked

from espnet2_reina.errors import UserError
from espnet2_reina.models import builder
from espnet2_reina.models.whisper_checkpoint import WhisperCheckpoint
from espnet2_reina.tasks.iterator import Corpus, MixingIterFactory
from espnet2_reina.tasks.policy_model import PolicyModel
from espnet2_reina.tasks.samples import CachedPasses, LabelledClips, collate
from espnet2_reina.tasks.trainer import SafeTrainer


class ReinaTask(AbsTask):
    trainer = SafeTrainer
    class_choices_list: ClassVar[list[ClassChoices]] = [
        builder.encoder_choices,
        builder.decoder_choices,
        builder.policy_network_choices,
        builder.policy_loss_choices,
    ]

    @classmethod
    def add_task_arguments(cls, parser: argparse.ArgumentParser) -> None:
        group = parser.add_argument_group("Task related")
        group.add_argument("--base_model", help="The frozen Whisper checkpoint: a hub name or a folder")
        group.add_argument(
            "--mixing_ratios",
            action=NestedDictAction,
            default={},
            help="How often each training corpus is drawn, by its name: a=2. By default, by its size",
        )
        for choices in cls.class_choices_list:
            choices.add_arguments(group)
        parser.get_default("required").append("base_model")
        parser.set_defaults(iterator_type="task", num_att_plot=0, best_model_criterion=[("valid", "loss", "min")])

    @classmethod
    @typechecked
    def build_model(cls, args: argparse.Namespace) -> PolicyModel:
        components = builder.Components.pick(vars(args))
        base = components.build_base(WhisperCheckpoint(args.base_model))
        return PolicyModel(base, components.build_policy_network(base), components.build_policy_loss())

    @classmethod
    def build_iter_factory(
        cls,
        args: argparse.Namespace,
        distributed_option: DistributedOption,
        mode: str,
        kwargs: dict | None = None,
    ) -> AbsIterFactory:
        if args.iterator_type != "task":
            raise UserError(f"iterator_type must be task, not {args.iterator_type}")
        return super().build_iter_factory(args, distributed_option, mode, kwargs)

    @classmethod
    @typechecked
    def build_task_iter_factory(
        cls, args: argparse.Namespace, iter_options: IteratorOptions, mode: str
    ) -> AbsIterFactory:
        """Each `path,name,type` is a corpus. As in ESPnet, batch_size counts over all ranks."""
        corpora = {
            name: cls._corpus(args, Path(path), kind) for path, name, kind in iter_options.data_path_and_name_and_type
        }
        if not corpora or len(corpora) < len(iter_options.data_path_and_name_and_type):
            raise UserError(f"give --{mode}_data_path_and_name_and_type for each corpus, each with a name of its own")
        rank, world_size = (get_rank(), get_world_size()) if iter_options.distributed else (0, 1)
        factory = MixingIterFactory(
            list(corpora.values()),
            batch_size=max(1, iter_options.batch_size // world_size),
            seed=args.seed,
            rank=rank,
            world_size=world_size,
            num_workers=args.num_workers,
        )
        if iter_options.train:
            ratios = args.mixing_ratios or {name: len(corpus) for name, corpus in corpora.items()}
            if set(ratios) != set(corpora) or not all(isinstance(r, int | float) and r > 0 for r in ratios.values()):
                raise UserError(f"mixing_ratios needs a positive number for each of {', '.join(corpora)}")
            factory.ratios = [ratios[name] for name in corpora]
            one_pass = math.ceil(sum(map(len, corpora.values())) / iter_options.batch_size)
            factory.n_batches = iter_options.num_iters_per_epoch or one_pass
        return factory

    @classmethod
    def _corpus(cls, args: argparse.Namespace, folder: Path, kind: str) -> Corpus:
        corpus: Corpus
        if kind == "passes":
            corpus = CachedPasses(folder)
        elif kind == "clips":
            base = builder.Components.pick(vars(args)).build_base(WhisperCheckpoint(args.base_model))
            corpus = LabelledClips(folder, base.tokenizer)
        else:
            raise UserError(f"the data type of {folder} must be passes or clips, not {kind}")
        if not len(corpus):
            raise UserError(f"{folder} holds no samples")
        return corpus

    @classmethod
    def build_collate_fn(cls, args: argparse.Namespace, train: bool) -> Callable:
        return collate

    @classmethod
    def build_preprocess_fn(cls, args: argparse.Namespace, train: bool) -> None:
        return None

    @classmethod
    def required_data_names(cls, train: bool = True, inference: bool = False) -> tuple[str, ...]:
        """None: data names are the names of corpora."""
        return ()

    @classmethod
    def optional_data_names(cls, train: bool = True, inference: bool = False) -> tuple[str, ...]:
        return ()
