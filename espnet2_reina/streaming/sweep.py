"""Translating a set of clips at many operating points at once."""

from collections.abc import Callable, Iterator, Sequence
from itertools import accumulate, batched

from espnet2_reina.data.utterance import Utterance
from espnet2_reina.errors import located
from espnet2_reina.progress import progress
from espnet2_reina.scoring.conventions import Conventions
from espnet2_reina.scoring.instances import Instance
from espnet2_reina.streaming.engine import Engine, StreamState, Track, joined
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


def timed_sweep(
    engine: Engine,
    utterances: Sequence[Utterance],
    tracks_for: Callable[[Utterance], list[Track]],
    label: str,
) -> Iterator[list[Instance]]:
    """The same outputs, with each track streamed alone, so that its compute is that of a live stream."""

    def alone(utterance: Utterance, track: Track) -> Instance:
        stream = StreamState(prompt_for(engine, utterance), [track], utterance.read(), ended=True)
        engine.run([stream])
        return _instance(utterance, stream, track, alone=True)

    alone(utterances[0], tracks_for(utterances[0])[-1])  # the first run pays for warming up
    with progress(label, len(utterances)) as bar:
        for utterance in utterances:
            yield [alone(utterance, track) for track in tracks_for(utterance)]
            bar.update()


def translate_offline(engine: Engine, utterances: Sequence[Utterance], label: str) -> Iterator[str]:
    offline = Offline(engine.model, None)
    for (instance,) in sweep(engine, utterances, lambda _: [Track(offline, 0.0)], label):
        yield instance.prediction


def prompt_for(engine: Engine, utterance: Utterance) -> tuple[int, ...]:
    with located(utterance.id):
        return engine.model.tokenizer.prompt(utterance.src_lang, utterance.tgt_lang)


def _instance(utterance: Utterance, stream: StreamState, track: Track, alone: bool = False) -> Instance:
    """A log's units go by the target language, and each has the times of the word that ended it."""
    prediction = joined(track.words)
    owners = [number for number, word in enumerate(track.words) for _ in word]
    lengths = map(len, Conventions(language=utterance.tgt_lang).units(prediction))
    ended_by = [owners[end - 1] for end in accumulate(lengths)]
    return Instance(
        prediction=prediction,
        delays=[1000 * track.words[n].delay for n in ended_by],
        elapsed=[1000 * (track.words[n].delay + track.compute_seconds[n]) for n in ended_by],
        reference=utterance.translation,
        source=[utterance.audio, f"id: {utterance.id}"],
        source_length=1000 * stream.audio.seconds,
        direction=utterance.direction,
        shared_compute=not alone,
        felt=[1000 * track.felt_seconds[n] for n in ended_by if alone],
        compute=1000 * stream.compute_seconds if alone else None,
    )
