"""The policies that come with the package: packed models without their bases."""

from pathlib import Path

from espnet2_reina.models.checkpoint import Checkpoint
from espnet2_reina.streaming.packed import PackedModel

SHIPPED = Path(__file__).with_name("shipped_policies")
FOR_ANY_WHISPER = SHIPPED / "any"


def shipped_policy(checkpoint: Checkpoint) -> Path:
    """Found by the weights, never by the name: a fine-tuned Whisper may be called anything."""
    own = (
        folder for folder in SHIPPED.glob("whisper-*") if PackedModel.open(folder).base_digest == checkpoint.identity
    )
    return next(own, FOR_ANY_WHISPER)
