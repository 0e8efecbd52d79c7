"""The components that a YAML file can choose, and building a model from that choice."""

import inspect
from typing import Any

from espnet2.train.class_choices import ClassChoices
from pydantic import Field
from typeguard import TypeCheckError

from espnet2_reina.config import Config
from espnet2_reina.errors import UserError, located
from espnet2_reina.models.base_model import BaseModel
from espnet2_reina.models.checkpoint import Checkpoint
from espnet2_reina.models.interfaces import (
    AbsPassLoss,
    AbsPolicyNetwork,
    AbsSpeechEncoder,
    AbsTextDecoder,
    AbsTextEncoder,
)
from espnet2_reina.models.losses import DivergenceLoss, ReinaLoss
from espnet2_reina.models.mlp_policy import MlpPolicy
from espnet2_reina.models.policy_network import TransformerPolicy
from espnet2_reina.models.replay_loss import ReplayLoss
from espnet2_reina.models.tagged_decoder import TaggedDecoder
from espnet2_reina.models.text_encoder import T5TextEncoder
from espnet2_reina.models.whisper_decoder import WhisperDecoder
from espnet2_reina.models.whisper_encoder import WhisperEncoder
from espnet2_reina.plugins import with_plugins


def _choices(kind: str, base: type, default: str | None, **built_in: type) -> ClassChoices:
    return ClassChoices(kind, with_plugins(kind, built_in), type_check=base, default=default)


encoder_choices = _choices("encoder", AbsSpeechEncoder, "whisper", whisper=WhisperEncoder)
decoder_choices = _choices("decoder", AbsTextDecoder, "whisper", whisper=WhisperDecoder, tagged=TaggedDecoder)
text_encoder_choices = _choices("text_encoder", AbsTextEncoder, None, t5=T5TextEncoder)
policy_network_choices = _choices(
    "policy_network", AbsPolicyNetwork, "transformer", transformer=TransformerPolicy, mlp=MlpPolicy
)
policy_loss_choices = _choices(
    "policy_loss", AbsPassLoss, "reina", reina=ReinaLoss, divergence=DivergenceLoss, replay=ReplayLoss
)
BASE_CHOICES = (encoder_choices, decoder_choices, text_encoder_choices)
# The options that a later stage may change: trained weights do not depend on them.
FREE_OPTIONS = ("dropout", "attention_layer", "alignment_heads", "margin", "representatives", "freezes_padding")


class Components(Config):
    """The keys of a training config that describe the model."""

    encoder: str = "whisper"
    encoder_conf: dict[str, Any] = {}
    decoder: str = "whisper"
    decoder_conf: dict[str, Any] = {}
    # Never written out, since packed models have no text encoder.
    text_encoder: str | None = Field(default=None, exclude=True)
    text_encoder_conf: dict[str, Any] = Field(default={}, exclude=True)
    policy_network: str = "transformer"
    policy_network_conf: dict[str, Any] = {}
    policy_loss: str = "reina"
    policy_loss_conf: dict[str, Any] = {}

    @classmethod
    def pick(cls, training_config: dict[str, Any]) -> "Components":
        return cls.parse({key: training_config[key] for key in cls.model_fields if key in training_config})

    def on(self, checkpoint: Checkpoint) -> "Components":
        """A trained base brings its own components, and refuses others."""
        with located(f"the weights of {checkpoint.name} do not fit"):
            return self.following(checkpoint.config.get("components", {}))

    def following(self, trained: dict[str, Any]) -> "Components":
        """These components, in a stage that starts from the `base_description` of an earlier one."""
        update: dict[str, Any] = {}
        for kind in (choices.name for choices in BASE_CHOICES if trained.get(choices.name)):
            name, options, earlier = getattr(self, kind), getattr(self, f"{kind}_conf"), trained[f"{kind}_conf"]
            if name not in (trained[kind], Components.model_fields[kind].default):
                raise UserError(f"their {kind} is {trained[kind]}, not {name}")
            for key, value in options.items():
                if key not in FREE_OPTIONS and value != earlier.get(key, value):
                    raise UserError(f"their {kind}_conf has {key}: {earlier[key]}, not {value}; leave that key out")
            update |= {kind: trained[kind], f"{kind}_conf": earlier | options}
        return self.model_copy(update=update)

    def base_description(self) -> dict[str, Any]:
        """The base's components with every default filled in, so that no later default can change the model."""
        description: dict[str, Any] = {}
        for choices in (choices for choices in BASE_CHOICES if getattr(self, choices.name)):
            name, options = getattr(self, choices.name), getattr(self, f"{choices.name}_conf")
            parameters = inspect.signature(choices.get_class(name)).parameters.values()
            defaults = {p.name: p.default for p in parameters if p.default is not p.empty}
            description |= {choices.name: name, f"{choices.name}_conf": defaults | options}
        # Full or condensed is a profile's choice, and no property of the weights.
        if description["encoder_conf"].get("padding") != "none":
            description["encoder_conf"].pop("padding", None)
        return description

    def with_padding(self, padding: str) -> "Components":
        """A profile's padding, unless the encoder does without."""
        if self.encoder_conf.get("padding") == "none":
            return self
        return self.model_copy(update={"encoder_conf": self.encoder_conf | {"padding": padding}})

    def build_base(self, checkpoint: Checkpoint) -> BaseModel:
        """Frozen, and in eval mode."""
        own = self.on(checkpoint)
        if own.encoder == "whisper" and own.decoder != "whisper":
            # Such a decoder learns from what representatives give, and must get the same once it is trained.
            own = own.model_copy(update={"encoder_conf": own.encoder_conf | {"freezes_padding": False}})
        base = BaseModel(own._build(encoder_choices, checkpoint), own.build_decoder(checkpoint))
        return base.eval().requires_grad_(False)

    def build_decoder(self, checkpoint: Checkpoint) -> AbsTextDecoder:
        return self.on(checkpoint)._build(decoder_choices, checkpoint)

    def build_text_encoder(self, checkpoint: Checkpoint, base: BaseModel) -> AbsTextEncoder | None:
        own = self.on(checkpoint)
        return own._build(text_encoder_choices, checkpoint, base.decoder.width) if own.text_encoder else None

    def build_policy_network(self, base: BaseModel) -> AbsPolicyNetwork:
        return self._build(policy_network_choices, self._class(policy_network_choices).size_on(base.decoder))

    def build_policy_loss(self) -> AbsPassLoss:
        return self._build(policy_loss_choices)

    def _class(self, choices: ClassChoices) -> Any:
        if (name := getattr(self, choices.name)).lower() not in choices.classes:
            raise UserError(f"there is no {choices.name} {name!r}; choose from {', '.join(choices.classes)}")
        return choices.get_class(name)

    def _build(self, choices: ClassChoices, *given: object) -> Any:
        name, options = getattr(self, choices.name), getattr(self, f"{choices.name}_conf")
        component = self._class(choices)
        with located(f"{choices.name} {name}"):
            try:
                inspect.signature(component).bind(*given, **options)
            except TypeError as error:
                raise UserError(f"{choices.name}_conf {error}") from None
            try:
                return component(*given, **options)
            except TypeCheckError as error:
                raise UserError(" ".join(str(error).split())) from None
