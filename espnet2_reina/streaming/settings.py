"""The settings that shape a stream's output, and the two named sets of them."""

from typing import Literal

from pydantic import Field

from espnet2_reina.config import Config
from espnet2_reina.errors import UserError

DEFAULT_MODEL = "openai/whisper-small"
DEFAULT_LATENCY = 2.0


class SearchSettings(Config):
    chunk: float = Field(ge=0.02, le=30)  # seconds
    beam: int = Field(ge=1, le=32)
    patience: int = Field(ge=1)
    padding: Literal["condensed", "full", "none"]
    safeguards: bool = False  # voice detection, the lag cap and loop cutting

    def __str__(self) -> str:
        padding, safeguards = "no" if self.padding == "none" else self.padding, "on" if self.safeguards else "off"
        return f"{self.chunk:g} s chunks, beam {self.beam}, {padding} padding, safeguards {safeguards}"

    def lags_like(self, other: "SearchSettings") -> bool:
        """The paddings give nearly the same outputs, so one's thresholds serve the other."""
        return self.adjusted(padding=other.padding) == other

    def adjusted(self, **changes: object) -> "SearchSettings":
        """None keeps a setting."""
        return self.parse(self.model_dump() | {name: value for name, value in changes.items() if value is not None})


PROFILES = {
    "live": SearchSettings(chunk=0.5, beam=1, patience=3, padding="condensed", safeguards=True),
    "paper": SearchSettings(chunk=0.25, beam=3, patience=3, padding="full"),
}


def profile_settings(profile: str) -> SearchSettings:
    if profile not in PROFILES:
        raise UserError(f"there is no profile {profile!r}; choose from {', '.join(PROFILES)}")
    return PROFILES[profile]
