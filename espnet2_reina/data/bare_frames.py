"""The clock of MP3 and AAC files, which are bare frames with no timestamps: damage lasts as long as its bytes would."""

import re

import av

FORMATS = ("mp3", "aac", "ac3")
LARGEST_FRAME_BYTES = 4096
# A file that was joined on starts with its tag, which may hold a picture. The size has seven bits to a byte.
ID3_HEADER = re.compile(rb"ID3[\x02-\x04]\0.([\0-\x7f]{4})", re.DOTALL)


class ByteClock:
    def __init__(self, bit_rate: int) -> None:
        self._bit_rate = bit_rate
        self._last_frame: int | None = None  # where it starts
        self._tag_end = 0
        self._has_failed = False

    def failed(self, packet: av.Packet) -> None:
        self._has_failed = True
        self._find_tag(packet)

    def seconds_lost_before(self, packet: av.Packet, frame_seconds: float) -> float:
        """For each packet that was decoded, in turn."""
        if packet.pos is None:
            return 0.0
        last = packet.pos if self._last_frame is None else self._last_frame
        n_bytes = packet.pos - max(last, self._tag_end)
        is_damaged = self._has_failed or n_bytes > LARGEST_FRAME_BYTES
        self._last_frame, self._has_failed = packet.pos, False
        if packet.size > LARGEST_FRAME_BYTES:
            self._find_tag(packet)
        return max(0.0, 8 * n_bytes / self._bit_rate - frame_seconds) if is_damaged else 0.0

    def _find_tag(self, packet: av.Packet) -> None:
        if tag := ID3_HEADER.search(bytes(packet)):
            size = sum(byte << 7 * place for place, byte in enumerate(reversed(tag[1])))
            self._tag_end = (packet.pos or 0) + tag.end() + size
