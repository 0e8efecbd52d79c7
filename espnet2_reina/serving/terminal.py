"""`reina translate`: from an inbox, through a stream, to standard output."""

import logging
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from espnet2_reina.serving.formats import FORMATS
from espnet2_reina.serving.inputs import Inbox
from espnet2_reina.streaming.state import Word
from espnet2_reina.streaming.stream import Stream

logger = logging.getLogger(__name__)


def translate_inbox(inbox: Inbox, stream: Stream, output_format: str) -> int | None:
    """Returns the signal that ended it, if any. The last words are written then too, and before any error."""
    words = _words(inbox, stream)
    if sys.stderr.isatty() and not sys.stdout.isatty():
        words = _shown(words)
    with _stopping_on_signal(inbox) as signals:
        for piece in FORMATS[output_format](words):
            print(piece, end="", flush=True)
    if stream.state.tracks[0].last_word is None:
        logger.info("no speech was found in %.1f s of audio", stream.state.seconds_heard)
    if inbox.error and not signals:
        raise inbox.error
    return next(iter(signals), None)


def _words(inbox: Inbox, stream: Stream) -> Iterator[Word]:
    def releases() -> Iterator[list[Word]]:
        for audio, hurry in inbox.chunks(stream.engine.settings.chunk):
            yield stream.push(audio.samples, audio.rate, hurry=hurry)
        yield stream.finish()

    language = stream.source_lang
    for words in releases():
        if stream.source_lang != language:
            logger.info("detected the language %s", language := stream.source_lang)
        yield from words


def _shown(words: Iterator[Word]) -> Iterator[Word]:
    """For whoever watches while the result goes to a file."""
    for word in words:
        print(word.separator + word, end="", file=sys.stderr, flush=True)
        yield word
    print(file=sys.stderr)


@contextmanager
def _stopping_on_signal(inbox: Inbox) -> Iterator[list[int]]:
    """The first Ctrl-C or SIGTERM ends the input, and a second one the program. Gives the one that came, if any."""
    received: list[int] = []

    def restore() -> None:
        for number, handler in before.items():
            signal.signal(number, handler)

    def stop(number: int, _: object) -> None:
        restore()
        inbox.stop()
        received.append(number)

    before = {number: signal.signal(number, stop) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        yield received
    finally:
        restore()
