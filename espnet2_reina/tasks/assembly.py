"""From a training command's options to the model that its stage trains."""

import argparse

import torch

from espnet2_reina.data.tagged_tokenizer import TaggedTokenizer
from espnet2_reina.errors import UserError
from espnet2_reina.models.builder import Components
from espnet2_reina.models.checkpoint import Checkpoint
from espnet2_reina.models.layers import Layer
from espnet2_reina.runtime.loading import default_padding
from espnet2_reina.tasks.policy_model import PolicyModel
from espnet2_reina.tasks.samples import TASKS
from espnet2_reina.tasks.trainer import ExportingModel
from espnet2_reina.tasks.translation_model import TranslationModel


def assemble_model(args: argparse.Namespace, checkpoint: Checkpoint) -> ExportingModel:
    components = Components.pick(vars(args)).on(checkpoint)
    if components.encoder == "whisper" and "padding" not in components.encoder_conf and _hears_audio(args):
        components = components.with_padding(default_padding(checkpoint, components))
    model = (_policy_model if args.training_stage == 3 else _translation_model)(args, checkpoint, components)
    _check_named_weights(args, model)
    return model


def _hears_audio(args: argparse.Namespace) -> bool:
    corpora = (*args.train_data_path_and_name_and_type, *args.valid_data_path_and_name_and_type)
    return any(kind == "clips" for _, _, kind in corpora)


def _policy_model(args: argparse.Namespace, checkpoint: Checkpoint, components: Components) -> PolicyModel:
    if args.tokens and not args.dry_run:
        raise UserError("training stage 3 keeps the base as it is, so it takes no --tokens")
    base = components.build_base(checkpoint)
    return PolicyModel(base, components.build_policy_network(base), components.build_policy_loss())


def _translation_model(args: argparse.Namespace, checkpoint: Checkpoint, components: Components) -> TranslationModel:
    for name in ("label_smoothing", "cut_share"):
        if not 0 <= getattr(args, name) <= 1:
            raise UserError(f"{name} must be from 0 to 1")
    base = components.build_base(checkpoint)
    tagged = isinstance(base.tokenizer, TaggedTokenizer)
    if args.tokens and not tagged:
        raise UserError(
            f"the decoder {components.decoder} keeps its own tokens; a new tokenizer needs `decoder: tagged`"
        )
    # The iterators read this too.
    args.tasks = args.tasks or ["st", *["asr"] * tagged, *["mt"] * bool(components.text_encoder)]
    if strays := set(args.tasks) - set(TASKS):
        raise UserError(f"there is no task {strays.pop()!r}; choose from {', '.join(TASKS)}")
    if "mt" in args.tasks and not components.text_encoder:
        raise UserError("the task mt needs a text_encoder, such as t5")
    for layer in base.modules():
        if isinstance(layer, Layer):
            layer.recompute = args.recompute_layers
    text_encoder = components.build_text_encoder(checkpoint, base)
    return TranslationModel(base, text_encoder, args.label_smoothing, checkpoint, components.base_description())


def _check_named_weights(args: argparse.Namespace, model: ExportingModel) -> None:
    """ESPnet passes over a freeze_param that names nothing, and over the weights that an init_param lacks."""
    shapes = {name: weight.shape for name, weight in model.state_dict().items()}
    for prefix in args.freeze_param:
        if not any(f"{name}.".startswith(f"{prefix}.") for name, _ in model.named_parameters()):
            raise UserError(f"freeze_param {prefix} names no weight; the names look like {next(iter(shapes))}")
    # With a colon, the user has chosen a part of the file.
    for path in (path for path in args.init_param if ":" not in path and not args.ignore_init_mismatch):
        given = {name: w.shape for name, w in torch.load(path, "cpu", weights_only=True, mmap=True).items()}
        if misfits := sorted({name for name, _ in given.items() ^ shapes.items()}):
            raise UserError(f"init_param {path} does not fit the model, at {len(misfits)} weights such as {misfits[0]}")
