"""The ESPnet task, for all three training stages."""

import argparse
import math
import os
from collections.abc import Callable
from pathlib import Path
from typing import ClassVar

from espnet2.iterators.abs_iter_factory import AbsIterFactory
from espnet2.tasks.abs_task import AbsTask, IteratorOptions
from espnet2.train.class_choices import ClassChoices
from espnet2.train.distributed_utils import DistributedOption
from espnet2.utils.nested_dict_action import NestedDictAction
from espnet2.utils.types import str2bool
from torch.distributed import get_rank, get_world_size
from typeguard import typechecked

from espnet2_reina.errors import UserError, located
from espnet2_reina.models import builder
from espnet2_reina.models.checkpoint import Checkpoint
from espnet2_reina.tasks.assembly import assemble_model
from espnet2_reina.tasks.iterator import MixingIterFactory
from espnet2_reina.tasks.samples import TASKS, CachedPasses, Corpus, LabelledClips, TaskRows, collate
from espnet2_reina.tasks.trainer import ExportingModel, SafeTrainer


class ReinaTask(AbsTask):
    trainer = SafeTrainer
    class_choices_list: ClassVar[list[ClassChoices]] = [
        *builder.BASE_CHOICES,
        builder.policy_network_choices,
        builder.policy_loss_choices,
    ]

    @classmethod
    def add_task_arguments(cls, parser: argparse.ArgumentParser) -> None:
        group = parser.add_argument_group("Task related")
        add = group.add_argument
        add(
            "--training_stage",
            type=int,
            choices=[1, 2, 3],
            default=3,
            help="1 trains the base, 2 trains it on cut audio, and 3 trains a policy on the frozen base",
        )
        add("--base_model", help="What to start from: a Whisper checkpoint, an earlier stage's base, or a packed model")
        add("--tokens", help="Stages 1 and 2: a tokenizer's folder, to start a decoder or to add a language")
        add(
            "--tasks", nargs="+", choices=TASKS, help="Stages 1 and 2: what the base learns; by default all that it can"
        )
        add("--label_smoothing", type=float, default=0.1, help="Stages 1 and 2")
        add("--cut_share", type=float, default=0.8, help="Stage 2: the share of clips that are cut")
        add(
            "--chunk", type=float, default=0.5, help="Stage 3: seconds between the cuts of `clips`, for the replay loss"
        )
        add("--recompute_layers", type=str2bool, default=False, help="Stages 1 and 2: gradient checkpointing")
        add(
            "--mixing_ratios",
            action=NestedDictAction,
            default={},
            help="How often each training corpus is drawn, by its name: a=2. By default, by its size",
        )
        for choices in cls.class_choices_list:
            choices.add_arguments(group)
        parser.get_default("required").append("base_model")
        parser.set_defaults(
            iterator_type="task",
            num_att_plot=0,
            best_model_criterion=[("valid", "loss", "min")],
            # A rank's batch may lack a task, and with it the use of an encoder.
            unused_parameters=True,
            # Under Slurm, ESPnet would guess it from the node list, and cut a name at its first hyphen.
            dist_master_addr=os.environ.get("MASTER_ADDR"),
        )

    @classmethod
    @typechecked
    def build_model(cls, args: argparse.Namespace) -> ExportingModel:
        return assemble_model(args, cls._checkpoint(args))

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
        corpora = cls._corpora(args, iter_options.data_path_and_name_and_type)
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
            # Whole optimiser steps: a gradient left over at an epoch's end is in no checkpoint.
            steps = math.ceil((iter_options.num_iters_per_epoch or one_pass) / args.accum_grad)
            factory.n_batches = steps * args.accum_grad
        return factory

    @classmethod
    def _checkpoint(cls, args: argparse.Namespace) -> Checkpoint:
        return Checkpoint(args.base_model, Path(args.tokens) if args.tokens else None)

    @classmethod
    def _corpora(cls, args: argparse.Namespace, entries: list[tuple[str, str, str]]) -> dict[str, Corpus]:
        kinds = ("passes", "clips") if args.training_stage == 3 else ("clips",)
        components = builder.Components.pick(vars(args))
        if any(kind == "clips" for _, _, kind in entries):
            tokenizer = components.build_decoder(cls._checkpoint(args)).tokenizer
        whole_clips = components.build_policy_loss().whole_clips
        corpora: dict[str, Corpus] = {}
        for path, name, kind in entries:
            if kind not in kinds:
                raise UserError(f"the data type of {path} must be {' or '.join(kinds)}, not {kind}")
            if kind == "passes":
                corpora[name] = CachedPasses(Path(path), whole_clips)
            elif args.training_stage == 3:
                corpora[name] = LabelledClips(Path(path), tokenizer, args.chunk if whole_clips else None)
            else:
                cut_share = args.cut_share if args.training_stage == 2 else 0.0
                corpora[name] = TaskRows(Path(path), tokenizer, args.tasks, cut_share)
            with located(path):
                corpora[name].check()
        return corpora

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
