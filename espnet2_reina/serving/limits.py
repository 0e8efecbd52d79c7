"""What the server takes at most. Reading these needs no torch."""

from pydantic import Field

from espnet2_reina.config import Config

MEGABYTE = 2**20


class Limits(Config):
    max_clients: int = Field(default=8, ge=1)
    max_frame_mb: float = Field(default=1.0, gt=0)
    max_queue_mb: float = Field(default=64.0, gt=0)  # of one client's audio that waits: 35 minutes at 16 kHz
    max_idle_seconds: float = Field(default=60.0, gt=0)  # with nothing sent and nothing left to translate
