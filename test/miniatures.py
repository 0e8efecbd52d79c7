"""Each corpus's native layout in miniature, with its traps. A layout is a dict from paths to bytes or text."""

import gzip
import io
import tarfile
import zipfile

import av
import numpy as np
import soundfile
import soxr

LANGUAGES = ("de", "en", "es", "fr")
SENTENCES = {
    "de": "Das ist der {} Satz, den wir heute lesen.",
    "en": "This is the {} sentence that we read today.",
    "es": "Esta es la frase {} que leemos hoy.",
    "fr": "Voici la phrase {} que nous lisons aujourd'hui.",
}
# Each would shift the lines, or swallow the next ones, under a careless reader.
TRAP = ' "un\u2028closed\x85 \rNA'
TIDY_TRAP = ' "un closed NA'
SPLITS = ("train", "dev", "test")


def sentence(language, key):
    return SENTENCES[language].format(key)


def encoded(samples, container, codec, rate=16000, layout="mono"):
    samples = soxr.resample(samples, 16000, rate)
    with av.open(content := io.BytesIO(), "w", container) as file:
        stream = file.add_stream(codec, rate, layout=layout)
        frame = av.AudioFrame.from_ndarray(np.ascontiguousarray(np.atleast_2d(samples.T)), "fltp", layout)
        frame.rate, frame.pts = rate, 0
        file.mux([*stream.encode(frame), *stream.encode()])
    return content.getvalue()


def wav(samples, subtype="PCM_16"):
    soundfile.write(content := io.BytesIO(), samples, 16000, subtype, format="WAV")
    return content.getvalue()


def as_bytes(content):
    return content.encode() if isinstance(content, str) else content


def packed(members, mode="w:gz"):
    with tarfile.open(fileobj=(content := io.BytesIO()), mode=mode) as tar:
        for name, data in members.items():
            (member := tarfile.TarInfo(name)).size = len(as_bytes(data))
            tar.addfile(member, io.BytesIO(as_bytes(data)))
    return content.getvalue()


def write_tar(path, members):
    path.write_bytes(packed(members, "w:gz" if path.suffix == ".gz" else "w"))


def write_files(folder, layout):
    for name, content in layout.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(as_bytes(content))
    return folder


def table(*rows):
    return "".join("\t".join(map(str, row)) + "\n" for row in rows)


def must_c(speech, target, version=1):
    """Two sentences, a tag, a repeated span and a span of no length. tst-HE also has one of 31 s."""
    files, seconds, more = {}, len(speech) / 16000, "rW: 5, uW: 0, " * (version == 2)
    for split in ("train", "dev", "tst-COMMON", "tst-HE"):
        spans = [(0, seconds), (10, seconds), (2, 0.3), (10, 0), (10, 0)] + [(0, 31)] * (split == "tst-HE")
        spans = spans[: 2 if split == "dev" else None]
        root = f"en-{target}/data/{split}"
        talk = np.zeros(16000 * (32 if split == "tst-HE" else 15), np.float32)
        talk[: len(speech)] = talk[160000 : 160000 + len(speech)] = speech
        files[f"{root}/wav/ted_7.wav"] = wav(talk)
        files[f"{root}/txt/{split}.yaml"] = "".join(
            f"- {{duration: {length:f}, offset: {start:f}, {more}speaker_id: spk.7, wav: ted_7.wav}}\n"
            for start, length in spans
        )
        for language in ("en", target):
            lines = [sentence(language, f"{split}{n}") + TRAP * (n == 0) for n in range(len(spans))]
            lines[2:3] = ["(Applause)"] * (len(lines) > 2)
            files[f"{root}/txt/{split}.{language}"] = "\n".join(lines) + "\n"
    return files


def clip_name(language, split, number):
    return f"common_voice_{language}_{split}{number}.mp3"


def common_voice(speech, language):
    """In each split, clip 0 is sound, 1 is empty, and 2 is not in this release."""
    mp3, names = encoded(speech, "mp3", "mp3", 48000), [(split, n) for split in (*SPLITS, "more") for n in (0, 1)]
    rows = [("f" * 128, clip_name(language, *name), sentence(language, name[0]) + TRAP, 2, "") for name in names]
    clips = {f"clips/{clip_name(language, split, n)}": b"" if n else mp3 for split, n in names}
    return clips | {"validated.tsv": table(("client_id", "path", "sentence", "up_votes", "age"), *rows)}


def covost2(source, target):
    rows = [(clip_name(source, s, n), f'\\"{sentence(target, s)}', s) for s in SPLITS for n in range(3)]
    rows += [(clip_name(source, "more", 0), sentence(target, s), s) for s in ("train_covost", "dev_covost", "test_dup")]
    rows.append((clip_name(source, "more", 1), "REMOVE", "train"))
    return {f"covost_v2.{source}_{target}.tsv": table(("path", "translation", "split"), *rows)}


def cvss_c(source):
    files = {}
    for split in SPLITS:
        files[f"{split}.tsv"] = table(*((clip_name(source, split, n), f"this is the {split} one") for n in range(3)))
        files[f"{split}/{clip_name(source, split, 0)}.wav"] = b"the synthetic target"
    return files


def fleurs(speech):
    """Sentence 1 has two recordings, 2 is missing in English, and 3's recording is far too short."""
    files, sound = {}, wav(speech, "FLOAT")
    for config in ("de_de", "en_us", "es_419", "fr_fr"):
        for split in SPLITS:
            takes = [(1, 11), (1, 12), *[(2, 21)] * (config != "en_us"), *[(3, 31)] * (split == "train")]
            rows = [
                (
                    n,
                    f"{take}.wav",
                    sentence(config[:2], f"{split}{n}") + TRAP,
                    "x",
                    "x |",
                    99 if n == 3 else 64000,
                    "MALE",
                )
                for n, take in takes
            ]
            files[f"{config}/{split}.tsv"] = table(*rows)
            files[f"{config}/audio/{split}.tar.gz"] = packed({f"{split}/{take}.wav": sound for _, take in takes})
    return files


def europarl_st(speech):
    files, seconds = {}, len(speech) / 16000
    talk = encoded(np.concatenate([np.zeros(32000, np.float32), speech]), "ipod", "aac", 44100)
    for source in LANGUAGES:
        files[f"v1.1/{source}/audios/en.20080924.31.3-243.m4a"] = talk
        for target in (other for other in LANGUAGES if other != source):
            for split in SPLITS:
                root = f"v1.1/{source}/{target}/{split}/segments"
                files[f"{root}.lst"] = f"en.20080924.31.3-243 2.0 {2 + seconds:.2f}\n"
                files |= {f"{root}.{side}": sentence(side, split) + TRAP + "\n" for side in (source, target)}
    return files


def mls(speech, language, codec="opus"):
    """The second clip's file is empty."""
    name = {"de": "german", "en": "english", "es": "spanish", "fr": "french"}[language]
    root = f"mls_{name}{'_opus' * (codec == 'opus')}/train"
    sound = encoded(speech, "ogg", "libopus", 48000) if codec == "opus" else encoded(speech, "flac", "flac")
    ids = [f"10_205_00000{n}" for n in range(3)]
    return {
        f"{root}/transcripts.txt": table(*((key, sentence(language, n).lower()[:-1]) for n, key in enumerate(ids))),
        f"{root}/segments.txt": table(*((key, "http://example.org/book.mp3", 900.5, 912.5) for key in ids)),
        **{f"{root}/audio/10/205/{key}.{codec}": b"" if key == ids[1] else sound for key in ids},
    }


def mosel(speech):
    """Segment 0 is sound, 1 is flagged, 2 is in another language, and 3 is not in the table."""
    files, segments = {}, [("event_id", "segment_no", "start", "end")]
    session = encoded(np.concatenate([np.zeros(32000, np.float32), speech]), "ogg", "flac")
    for language in LANGUAGES:
        event = f"20190118-0900-PLENARY-10_{language}"
        header = ("id", "language", "text", "hall_repeated_ngrams", "hall_long_word", "lid")
        rows = [
            (f"{event}_0", language, sentence(language, 0) + TRAP, False, False, language),
            (f"{event}_1", language, "la " * 50000, True, False, language),
            (f"{event}_2", language, "Köszönöm", False, False, "hu"),
            (f"{event}_3", language, "Yes", False, False, language),
        ]
        files[f"transcripts/{language}/voxpopuli.tsv"] = table(header, *rows)
        files[f"raw_audios/{language}/2019/{event}.ogg"] = session
        segments += [(event, n, 2.0, 2 + len(speech) / 16000) for n in range(3)]
    return files | {"unlabelled_data/unlabelled_v2.tsv.gz": gzip.compress(table(*segments).encode())}


def ccmatrix(pair):
    """Row 1 repeats row 0, row 2 is untranslated, and row 3 has an empty side."""
    with zipfile.ZipFile(content := io.BytesIO(), "w") as archive:
        for side, language in enumerate(pair.split("-")):
            first, last = sentence(language, 0) + TRAP, [sentence(language, n) for n in range(4, 9)]
            archive.writestr(f"CCMatrix.{pair}.{language}", "\n".join([first, first, "OK", "a" * side, *last]) + "\n")
    return {f"{pair}.txt.zip": content.getvalue()}


def everything(speech):
    """As a user would hold them: some packed, and some not."""
    files = {**fleurs(speech), **mosel(speech), "v1.1.tar.gz": packed(europarl_st(speech))}
    files["MUSTC_v2.0_en-de.tar.gz"] = packed(must_c(speech, "de", 2))
    files |= covost2("en", "de") | {"en.tar.gz": packed(common_voice(speech, "en"))} | mls(speech, "en")
    for language in ("de", "es", "fr"):
        files[f"MUSTC_v1.0_en-{language}.tar.gz"] = packed(must_c(speech, language))
        files |= {f"cv-corpus-4/{language}/{name}": data for name, data in common_voice(speech, language).items()}
        files |= covost2(language, "en") | mls(speech, language) | ccmatrix("-".join(sorted([language, "en"])))
        files[f"cvss_c_{language}_en_v1.0.tar.gz"] = packed(cvss_c(language))
    return files
