"""The components that a YAML file can choose, and building a model from that choice."""

import inspect
from typing import Any

from espnet2.train.class_choices import ClassChoices
from typeguard import TypeCheckError

from espnet2_reina.config import Config
from espnet2_reina.errors import UserError, located
from espnet2_reina.models.base_model import BaseModel
from espnet2_reina.models.interfaces import AbsPolicyLoss, AbsPolicyNetwork, AbsSpeechEncoder, AbsTextDecoder
from espnet2_reina.models.losses import ReinaLoss
from espnet2_reina.models.policy_network import TransformerPolicy
from espnet2_reina.models.whisper_checkpoint import WhisperCheckpoint
from espnet2_reina.models.whisper_decoder import WhisperDecoder
from espnet2_reina.models.whisper_encoder import WhisperEncoder
from espnet2_reina.plugins import with_plugins


def _choices(kind: str, base: type, default: str, default_class: type) -> ClassChoices:
    return ClassChoices(kind, with_plugins(kind, {default: default_class}), type_check=base, default=default)


encoder_choices = _choices("encoder", AbsSpeechEncoder, "whisper", WhisperEncoder)
decoder_choices = _choices("decoder", AbsTextDecoder, "whisper", WhisperDecoder)
policy_network_choices = _choices("policy_network", AbsPolicyNetwork, "transformer", TransformerPolicy)
policy_loss_choices = _choices("policy_loss", AbsPolicyLoss, "reina", ReinaLoss)


class Components(Config):
    """The keys of a training config that describe the model."""

    encoder: str = "whisper"
    encoder_conf: dict[str, Any] = {}
    decoder: str = "whisper"
    decoder_conf: dict[str, Any] = {}
    policy_network: str = "transformer"
    policy_network_conf: dict[str, Any] = {}
    policy_loss: str = "reina"
    policy_loss_conf: dict[str, Any] = {}

    @classmethod
    def pick(cls, training_config: dict[str, Any]) -> "Components":
        return cls.parse({key: training_config[key] for key in cls.model_fields if key in training_config})

    def with_padding(self, padding: str) -> "Components":
        return self.model_copy(update={"encoder_conf": self.encoder_conf | {"padding": padding}})

    def build_base(self, checkpoint: WhisperCheckpoint) -> BaseModel:
        base = BaseModel(self._build(encoder_choices, checkpoint), self._build(decoder_choices, checkpoint))
        return base.eval().requires_grad_(False)

    def build_policy_network(self, base: BaseModel) -> AbsPolicyNetwork:
        return self._build(policy_network_choices, base.decoder.width)

    def build_policy_loss(self) -> AbsPolicyLoss:
        return self._build(policy_loss_choices)

    def _build(self, choices: ClassChoices, *given: object) -> Any:
        name, options = getattr(self, choices.name), getattr(self, f"{choices.name}_conf")
        if name.lower() not in choices.classes:
            raise UserError(f"there is no {choices.name} {name!r}; choose from {', '.join(choices.classes)}")
        component = choices.get_class(name)
        with located(f"{choices.name} {name}"):
            try:
                inspect.signature(component).bind(*given, **options)
            except TypeError as error:
                raise UserError(f"{choices.name}_conf {error}") from None
            try:
                return component(*given, **options)
            except TypeCheckError as error:
                raise UserError(" ".join(str(error).split())) from None
