"""`reina translate`: from an inbox, through a stream, to standard output."""

import logging
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from espnet2_reina.serving.formats import FORMATS
from espnet2_reina.serving.inputs import Inbox
from espnet2_reina.streaming.state import Word
from espnet2_reina.streaming.stream import Stream

logger = logging.getLogger(__name__)


def translate_inbox(inbox: Inbox, stream: Stream, output_format: str) -> bool:
    """Returns whether Ctrl-C ended it. The last words are written then too, and before any error of the input's."""
    words = _words(inbox, stream)
    if sys.stderr.isatty() and not sys.stdout.isatty():
        words = _shown(words)
    with _stopping_on_interrupt(inbox) as interrupted:
        for piece in FORMATS[output_format](words):
            print(piece, end="", flush=True)
    if stream.state.tracks[0].last_word is None:
        logger.info("no speech was found in %.1f s of audio", stream.state.seconds_heard)
    if inbox.error and not interrupted.is_set():
        raise inbox.error
    return interrupted.is_set()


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
def _stopping_on_interrupt(inbox: Inbox) -> Iterator[threading.Event]:
    """The first Ctrl-C ends the input, and a second one the program."""
    interrupted = threading.Event()

    def stop(*_: object) -> None:
        signal.signal(signal.SIGINT, signal.default_int_handler)
        inbox.stop()
        interrupted.set()

    before = signal.signal(signal.SIGINT, stop)
    try:
        yield interrupted
    finally:
        signal.signal(signal.SIGINT, before)
