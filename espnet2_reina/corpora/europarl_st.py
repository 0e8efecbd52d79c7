"""Europarl-ST: debates of the European Parliament, between any two of nine languages."""

from collections.abc import Iterator

from espnet2_reina.corpora.native import NativeCorpus, Part
from espnet2_reina.corpora.reading import aligned, lines
from espnet2_reina.corpora.source import Source
from espnet2_reina.data.utterance import Utterance
from espnet2_reina.errors import UserError, located
from espnet2_reina.tables import parse_number

URL = "https://www.mllp.upv.es/europarl-st/v1.1.tar.gz"
LANGUAGES = "de|en|es|fr|it|nl|pl|pt|ro"
SHORTEST_SECONDS = 0.2


class EuroparlST(NativeCorpus):
    covers = (rf"({LANGUAGES})-(?!\1)({LANGUAGES})", f"any two of {LANGUAGES.replace('|', ', ')}")

    def disk_gb(self) -> float:
        return 40

    def rows(self, source: Source, part: Part) -> Iterator[Utterance | str]:
        listing = source.member(f"{part.src}/{part.tgt}/{part.split}/segments.lst", URL)
        paths = (listing, listing.with_suffix(f".{part.src}"), listing.with_suffix(f".{part.tgt}"))
        for number, (span, transcript, translation) in enumerate(aligned({path: lines(path) for path in paths})):
            if not (span + transcript + translation).strip():
                continue
            with located(f"{listing}, line {number + 1}"):
                if len(fields := span.split()) != 3:
                    raise UserError("it needs a speech, a start and an end")
                speech, (start, end) = fields[0], map(parse_number, fields[1:])
                # A speech's name has dots in it, so the extension is added, not swapped.
                audio = str(listing.parents[2] / "audios" / f"{speech}.m4a")
                end = max(end, start + SHORTEST_SECONDS)
                utterance = Utterance(
                    f"{speech}_{number:06}", audio, part.src, part.tgt, transcript, translation, speech, start, end
                )
            yield utterance
