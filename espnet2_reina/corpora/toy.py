"""A synthetic corpus: sentences of a small grammar, spoken by espeak-ng."""

import shutil
import subprocess
import zlib
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from io import BytesIO
from pathlib import Path
from random import Random

from pydantic import PositiveInt

from espnet2_reina.corpora.base import AbsCorpus
from espnet2_reina.corpora.toy_grammar import CLAUSES, CONJUNCTIONS, Clause
from espnet2_reina.data.audio import read_audio
from espnet2_reina.data.utterance import Utterance
from espnet2_reina.errors import UserError

VOICES = ("m1", "m2", "m3", "m4", "m7", "f1", "f2", "f3", "f4")
WORDS_PER_MINUTE = (165, 215)
PITCHES = (30, 70)
# Of every ten clauses that the grammar has, one is only in dev and one only in test.
PARTS = ("dev", "test", *["train"] * 8)
# Training sentences have one clause or two: short ones are cheap, and teach the alignment soonest.
TWO_CLAUSE_SHARE = 0.6


class Toy(AbsCorpus):
    translated_clips: PositiveInt = 2000  # in each direction
    transcribed_clips: PositiveInt = 500
    text_pairs: PositiveInt = 4000
    dev_clips: PositiveInt = 60
    test_clips: PositiveInt = 60  # in each direction

    def prepare(self, downloads: Path, data: Path | None) -> dict[str, list[Utterance]]:
        if data:
            raise UserError("the toy corpus is synthesised, so it takes no --data")
        both = list(CLAUSES)
        spoken = {
            **{f"train_{d}": _sentences(f"train_{d}", [d], self.translated_clips) for d in both},
            "train_asr": (replace(u, translation="") for u in _sentences("train_asr", both, self.transcribed_clips)),
            "dev": _sentences("dev", both, self.dev_clips),
            **{f"test_{d}": _sentences(f"test_{d}", [d], self.test_clips) for d in both},
        }
        (folder := downloads / "toy").mkdir(parents=True, exist_ok=True)

        def record(utterance: Utterance) -> Utterance:
            path = folder / f"{utterance.id}.wav"
            # A model that always hears a final pause runs on when there is none.
            path.write_bytes(_speak(utterance, utterance.transcript, final_pause=int(utterance.id[-1]) < 5))
            return replace(utterance, audio=str(path))

        with ThreadPoolExecutor() as pool:
            sets = {name: list(pool.map(record, utterances)) for name, utterances in spoken.items()}
        return sets | {"train_text": list(_sentences("train_text", both, self.text_pairs))}

    def word_ends(self, utterance: Utterance) -> list[float]:
        """From speaking ever longer starts of the sentence. A last word is drawn out, so these are a little late."""
        words = utterance.transcript.split()
        starts = (" ".join(words[: n + 1]) for n in range(len(words)))
        return [read_audio(BytesIO(_speak(utterance, text, final_pause=False))).seconds for text in starts]


def _sentences(name: str, directions: list[str], count: int) -> Iterator[Utterance]:
    rng, part = Random(name), name.split("_")[0]
    for number in range(count):
        direction = directions[number % len(directions)]
        first = _clause(direction, part, rng)
        source, target = first.source, first.target
        if part != "train" or rng.random() < TWO_CLAUSE_SHARE:
            link, second = rng.choice(CONJUNCTIONS[direction]), _clause(direction, part, rng)
            source, target = f"{source} {link[0]} {second.source}", f"{target} {link[1]} {second.target}"
        voice = f"{rng.choice(VOICES)}-{rng.randint(*WORDS_PER_MINUTE)}-{rng.randint(*PITCHES)}"
        src_lang, tgt_lang = direction.split("-")
        yield Utterance(f"{name}-{number:06}", "", src_lang, tgt_lang, source, target, voice)


def _clause(direction: str, part: str, rng: Random) -> Clause:
    while True:
        clause = CLAUSES[direction](rng)
        if PARTS[zlib.crc32(clause.source.encode()) % len(PARTS)] == part:
            return clause


def _speak(utterance: Utterance, text: str, final_pause: bool) -> bytes:
    if not shutil.which("espeak-ng"):
        raise UserError("the toy corpus needs espeak-ng; install it, as with `apt install espeak-ng` or Homebrew")
    voice, speed, pitch = utterance.speaker.split("-")
    options = ["-v", f"{utterance.src_lang}+{voice}", "-s", speed, "-p", pitch, *([] if final_pause else ["-z"])]
    done = subprocess.run(["espeak-ng", "--stdout", "-b", "1", *options], input=text.encode(), capture_output=True)
    if done.returncode:
        raise UserError(f"espeak-ng failed: {done.stderr.decode(errors='replace').strip()}")
    return done.stdout
