"""Translating a set of clips at many operating points at once."""

from collections.abc import Callable, Iterator, Sequence
from itertools import accumulate

from espnet2_reina.data.audio import MAX_SECONDS
from espnet2_reina.data.tape import Tape
from espnet2_reina.data.utterance import Utterance
from espnet2_reina.errors import located
from espnet2_reina.progress import progress
from espnet2_reina.scoring.conventions import Conventions
from espnet2_reina.scoring.instances import Instance
from espnet2_reina.streaming.engine import Engine
from espnet2_reina.streaming.policies.offline import Offline
from espnet2_reina.streaming.state import StreamState, Track, joined

# Clips that are held in memory and sorted by length together.
CLIPS_PER_GROUP = 128
SECONDS_PER_GROUP = 1800


def sweep(
    engine: Engine,
    utterances: Sequence[Utterance],
    tracks_for: Callable[[Utterance], list[Track]],
    label: str,
) -> Iterator[list[Instance]]:
    """For each clip, in order, what each of its tracks wrote."""
    with progress(label, len(utterances)) as bar:
        group: list[tuple[Utterance, StreamState]] = []
        seconds: list[float] = []
        for number, utterance in enumerate(utterances, 1):
            group.append((utterance, stream := _whole_stream(engine, utterance, tracks_for(utterance))))
            seconds.append(stream.tape.end / stream.tape.rate)
            if number < len(utterances) and len(group) < CLIPS_PER_GROUP and sum(seconds) < SECONDS_PER_GROUP:
                continue
            # The short clips go first, so the bar moves by the seconds done.
            n_before, seconds_done = number - len(group), 0.0
            for batch in engine.model.batches([min(length, MAX_SECONDS) for length in seconds]):
                engine.run([group[index][1] for index in batch])
                seconds_done += sum(seconds[index] for index in batch)
                bar.update(n_before + round(len(group) * seconds_done / (sum(seconds) or 1)) - bar.n)
            yield from ([_instance(clip, stream, track) for track in stream.tracks] for clip, stream in group)
            group, seconds = [], []


def timed_sweep(
    engine: Engine,
    utterances: Sequence[Utterance],
    tracks_for: Callable[[Utterance], list[Track]],
    label: str,
) -> Iterator[list[Instance]]:
    """The same outputs, with each track streamed alone, so that its compute is that of a live stream."""

    def alone(utterance: Utterance, track: Track) -> Instance:
        stream = _whole_stream(engine, utterance, [track])
        engine.run([stream])
        return _instance(utterance, stream, track, alone=True)

    alone(utterances[0], tracks_for(utterances[0])[-1])  # the first run pays for warming up
    with progress(label, len(utterances)) as bar:
        for utterance in utterances:
            yield [alone(utterance, track) for track in tracks_for(utterance)]
            bar.update()


def translate_offline(engine: Engine, utterances: Sequence[Utterance], label: str) -> Iterator[str]:
    """Labels for teacher forcing, which hears whole clips; a loop is left in, so that the label can be dropped."""
    offline, engine = Offline(engine.model, None), Engine(engine.model, engine.settings.adjusted(safeguards=False))
    for (instance,) in sweep(engine, utterances, lambda _: [Track(offline, 0.0)], label):
        yield instance.prediction


def prompt_for(engine: Engine, utterance: Utterance) -> tuple[int, ...]:
    with located(utterance.id):
        return engine.model.tokenizer.prompt(utterance.src_lang, utterance.tgt_lang)


def _whole_stream(engine: Engine, utterance: Utterance, tracks: list[Track]) -> StreamState:
    prompts = {utterance.src_lang: prompt_for(engine, utterance)}
    return StreamState(prompts, tracks, Tape(utterance.read(any_length=True)), ended=True)


def _instance(utterance: Utterance, stream: StreamState, track: Track, alone: bool = False) -> Instance:
    """A log's units go by the target language, and each has the times of the word that ended it."""
    prediction = joined(track.words)
    owners = [release for release in track.releases for _ in release.word]
    lengths = map(len, Conventions(language=utterance.tgt_lang).units(prediction))
    ended_by = [owners[end - 1] for end in accumulate(lengths)]
    return Instance(
        prediction=prediction,
        delays=[1000 * release.word.delay for release in ended_by],
        elapsed=[1000 * (release.word.delay + release.compute_seconds) for release in ended_by],
        reference=utterance.translation,
        source=[utterance.audio, f"id: {utterance.id}"],
        source_length=1000 * stream.seconds_heard,
        direction=utterance.direction,
        shared_compute=not alone,
        felt=[1000 * release.felt_seconds for release in ended_by if alone],
        forced=[number for number, release in enumerate(ended_by) if release.word.forced],
        compute=1000 * stream.compute_seconds if alone else None,
    )
