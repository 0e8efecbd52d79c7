"""Fitting a model's thresholds to a user's own clips, and packing it with them."""

from collections.abc import Sequence
from pathlib import Path

from espnet2_reina.data.utterance import Utterance
from espnet2_reina.errors import UserError
from espnet2_reina.files import replacing_folder
from espnet2_reina.models.builder import Components
from espnet2_reina.models.checkpoint import PACKED_DESCRIPTION, Checkpoint
from espnet2_reina.streaming.calibration import calibrate_on_clips
from espnet2_reina.streaming.engine import Engine
from espnet2_reina.streaming.packed import PackedModel, public_name
from espnet2_reina.streaming.thresholds import Calibration, superseded
from espnet2_reina.streaming.translator import StreamingTranslator


def recalibrate(
    translator: StreamingTranslator, engine: Engine, policies: Sequence[str], clips: Sequence[Utterance], folder: Path
) -> list[Calibration]:
    """Write a packed model to a new folder, or update the model's own. Returns the new calibrations."""
    source = Path(translator.name)
    packed = PackedModel.open(source) if (source / PACKED_DESCRIPTION).is_file() else None
    in_place = packed is not None and source.resolve() == folder.resolve()
    if not in_place and folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise UserError(f"{folder} is in use; name a new or an empty folder with --output")
    streaming = {name: policy for name in policies if not (policy := translator.policy(name)).waits_for_end}
    if not streaming:
        raise UserError("the offline policy has no threshold to calibrate")
    folder.resolve().parent.mkdir(parents=True, exist_ok=True)

    new = calibrate_on_clips(engine, streaming, clips)
    plain = PackedModel(
        base_model=public_name(translator.name), profile="", components=Components(), networks=[], calibrations=[]
    )
    changes = {
        "format_version": 2,
        "profile": translator.profile,
        "calibrations": superseded(translator.calibrations, new),
    }
    description = (packed or plain).model_copy(update=changes)
    if in_place:
        description.write(folder / PACKED_DESCRIPTION)
    else:
        with replacing_folder(folder.resolve()) as partial:
            description.save(partial, Checkpoint(translator.name), description.weights_in(source))
    return new
