"""Translating a set of clips at many operating points at once."""

from collections.abc import Callable, Iterator, Sequence
from itertools import batched

from espnet2_reina.data.utterance import Utterance
from espnet2_reina.errors import located
from espnet2_reina.progress import progress
from espnet2_reina.scoring.instances import Instance
from espnet2_reina.streaming.engine import Engine, StreamState, Track
from espnet2_reina.streaming.policies.offline import Offline

# Clips that are held in memory and sorted by length together.
CLIPS_PER_GROUP = 128


def sweep(
    engine: Engine,
    utterances: Sequence[Utterance],
    tracks_for: Callable[[Utterance], list[Track]],
    label: str,
) -> Iterator[list[Instance]]:
    """For each clip, in order, what each of its tracks wrote."""
    with progress(label, len(utterances)) as bar:
        for group in batched(utterances, CLIPS_PER_GROUP):
            streams = [StreamState(prompt_for(engine, u), tracks_for(u), u.read(), ended=True) for u in group]
            for batch in engine.model.batches([stream.audio.seconds for stream in streams]):
                engine.run([streams[index] for index in batch])
                bar.update(len(batch))
            for utterance, stream in zip(group, streams, strict=True):
                yield [_instance(utterance, stream, track) for track in stream.tracks]


def translate_offline(engine: Engine, utterances: Sequence[Utterance], label: str) -> Iterator[str]:
    offline = Offline(engine.model, None)
    for (instance,) in sweep(engine, utterances, lambda _: [Track(offline, 0.0)], label):
        yield instance.prediction


def prompt_for(engine: Engine, utterance: Utterance) -> tuple[int, ...]:
    with located(utterance.id):
        return engine.model.tokenizer.prompt(utterance.src_lang, utterance.tgt_lang)


def _instance(utterance: Utterance, stream: StreamState, track: Track) -> Instance:
    delays = [1000 * word.delay for word in track.words]
    return Instance(
        prediction=" ".join(track.words),
        delays=delays,
        elapsed=[delay + 1000 * seconds for delay, seconds in zip(delays, track.compute_seconds, strict=True)],
        reference=utterance.translation,
        source=[utterance.audio, f"id: {utterance.id}"],
        source_length=1000 * stream.audio.seconds,
    )
