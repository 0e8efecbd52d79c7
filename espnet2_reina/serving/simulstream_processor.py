"""The engine as a simulstream processor: type: espnet2_reina.serving.simulstream_processor.ReinaProcessor"""

from types import SimpleNamespace
from typing import ClassVar

from numpy.typing import ArrayLike
from simulstream.server.speech_processors import SAMPLE_RATE, SpeechProcessor
from simulstream.server.speech_processors.incremental_output import IncrementalOutput

from espnet2_reina.errors import UserError
from espnet2_reina.options import load_translator, stream_options
from espnet2_reina.streaming.state import Word
from espnet2_reina.streaming.stream import Stream
from espnet2_reina.streaming.translator import StreamingTranslator


class ReinaProcessor(SpeechProcessor):
    """Its config takes the options of `reina translate`, with underscores. A client's languages come first."""

    # A server builds many processors from one config, and they share its model.
    _translators: ClassVar[dict[str, StreamingTranslator]] = {}
    _stream: Stream | None
    _languages: dict[str, str]

    def __init__(self, config: SimpleNamespace) -> None:
        super().__init__(config)
        self.load_model(config)
        self.translator = self._translators[repr(config)]
        self.clear()

    @classmethod
    def load_model(cls, config: SimpleNamespace) -> None:
        if repr(config) not in cls._translators:
            cls._translators[repr(config)] = load_translator(config)

    @property
    def speech_chunk_size(self) -> float:
        own = self.translator.engine(getattr(self.config, "chunk", None)).settings.chunk
        return getattr(self.config, "speech_chunk_size", own)

    def process_chunk(self, waveform: ArrayLike) -> IncrementalOutput:
        if self._stream is None:
            self._stream = self.translator.stream(
                self._languages["source_lang"], self._languages["target_lang"], **stream_options(self.config)
            )
        return self._output(self._stream.push(waveform, SAMPLE_RATE))

    def end_of_stream(self) -> IncrementalOutput:
        return self._output(self._stream.finish() if self._stream else [])

    def set_source_language(self, language: str) -> None:
        self._set("source_lang", language)

    def set_target_language(self, language: str) -> None:
        self._set("target_lang", language)

    def tokens_to_string(self, tokens: list[str]) -> str:
        """A token is a word with the space before it."""
        return "".join(tokens)

    def clear(self) -> None:
        self._stream = None
        self._languages = {
            "source_lang": getattr(self.config, "source_lang", ""),
            "target_lang": getattr(self.config, "target_lang", "en"),
        }

    def _set(self, side: str, language: str) -> None:
        if self._stream is not None and language != self._languages[side]:
            raise UserError("a stream keeps its languages; end it, and start another")
        self._languages[side] = language

    def _output(self, words: list[Word]) -> IncrementalOutput:
        tokens = [word.separator + word for word in words]
        return IncrementalOutput(tokens, self.tokens_to_string(tokens), [], "")
