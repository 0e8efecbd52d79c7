from dataclasses import replace

import pytest

from espnet2_reina import UserError
from espnet2_reina.data.kaldi import write_data_dir
from espnet2_reina.data.manifest import read_manifest
from espnet2_reina.data.utterance import Utterance

CLEAN = 'id\taudio\tsrc_lang\ttranslation\tstart\na\tx y.wav\tde\t"Hi, he said\t1.5\nb\tz.wav\tfr\tNA\t\n'


def read(tmp_path, text):
    (tmp_path / "clips.tsv").write_bytes(text.encode() if isinstance(text, str) else text)
    return read_manifest(tmp_path / "clips.tsv")


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace('"Hi, he said', '"""Hi,\r\nhe said"'),
        "My clips\n\n" + CLEAN + "\t\t\t\t\n\n",
        CLEAN.replace('"Hi, he said', '"""Hi, he said"').replace("\tde\t", "\tde-DE\t").replace("\tfr\t", "\tFrench\t"),
        'Audio,ID,Src Lang,Translation,Start,Note\nx y.wav,a,DE,"""Hi,\nhe said",1.5,\nz.wav,b,fra,NA\n',
        '"id";"audio";"src_lang";"translation";"start"\na;x y.wav;de;"""Hi, he said";1,5\nb;z.wav;fr;NA;\n',
    ],
)
def test_a_manifest_reads_the_same_however_it_was_saved(tmp_path, text):
    assert read(tmp_path, text) == [
        Utterance("a", str(tmp_path / "x y.wav"), "de", translation='"Hi, he said', start=1.5),
        Utterance("b", str(tmp_path / "z.wav"), "fr", translation="NA"),
    ]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "no header"),
        ("id,audio,src_lang\n", "lists no clips"),
        ("id,audio\na,a.wav\n", "line 2: no source language"),
        ("id,audio,src_lang\na,a.wav,fr\na,b.wav,fr\n", "line 3: the id 'a' is used twice"),
        ("id,audio,src_lang\na,a.wav,Frenchish\n", "line 2: 'Frenchish' is not a language"),
        ("id,audio,src_lang,translation\na,a.wav,fr,Hi, you\n", "line 2: 5 cells under 4 columns"),
        ('id,audio,src_lang,translation\na,a.wav,fr,"Hi\nb,b.wav,fr,You\n', "line 2: .*check the quotes"),
        ("id,audio,src_lang,start,end\na,a.wav,fr,2,1\n", "line 2: a clip cannot run"),
        ("id,audio,src_lang,start\na,a.wav,fr,nan\n", "line 2: 'nan' is not a number"),
        ("id,audio,src_lang\né,a.wav,fr\n".encode("cp1252"), "line 2: not UTF-8"),
    ],
)
def test_a_bad_manifest_names_the_line_and_the_cause(tmp_path, text, cause):
    with pytest.raises(UserError, match=cause):
        read(tmp_path, text)


def test_a_channel_may_be_saved_as_a_float(tmp_path):
    assert [u.channel for u in read(tmp_path, "id,audio,src_lang,channel\na,a,fr,1.0\nb,b,fr,\n")] == [1, None]


def test_decomposed_accents_are_composed(tmp_path):
    assert read(tmp_path, "id,audio,src_lang,translation\na,a.wav,fr,cafe\u0301\n")[0].translation == "caf\u00e9"


def test_a_data_directory_keeps_every_field(tmp_path):
    first = Utterance("a", "/x y/talk.wav", "de", "en", "Hallo", "Hello", "s", 0.0, 1.5)
    utterances = [
        first,
        replace(first, id="b", start=2.0, end=None),
        replace(first, id="c", src_lang="en", tgt_lang="fr", channel=1),
        replace(first, id="d", archive_offset=12),
        replace(first, id="e", audio="cat a.wav ", piped=True),
    ]
    write_data_dir(tmp_path, utterances)
    assert read_manifest(tmp_path, allow_pipes=True) == utterances
    with pytest.raises(UserError, match="cannot hold the file name"):
        write_data_dir(tmp_path, [replace(first, audio="touch ran |")])


def test_a_command_in_wav_scp_runs_only_when_allowed(tmp_path, clips):
    import soundfile

    soundfile.write(tmp_path / "a.wav", clips[0].read().samples, 16000)
    (tmp_path / "wav.scp").write_text(f"a touch {tmp_path}/ran; cat {tmp_path}/a.wav | \r\n")
    with pytest.raises(UserError, match="shell command, which was not run"):
        read_manifest(tmp_path, "fr")
    assert not (tmp_path / "ran").exists()
    assert read_manifest(tmp_path, "fr", allow_pipes=True)[0].read().seconds == clips[0].read().seconds
    assert (tmp_path / "ran").exists()


def test_a_command_in_a_manifest_is_only_a_file_name(tmp_path):
    with pytest.raises(UserError, match="No such file"):
        read(tmp_path, f"id,audio,src_lang\na,touch {tmp_path}/ran |,fr\n")[0].read()
    assert not (tmp_path / "ran").exists()


def test_a_pickled_archive_entry_is_refused(tmp_path):
    import kaldiio

    kaldiio.save_ark(str(tmp_path / "a.ark"), {"a": [1]}, str(tmp_path / "wav.scp"), write_function="pickle")
    with pytest.raises(UserError, match="not WAV audio"):
        read_manifest(tmp_path, "fr")[0].read()
