"""`reina serve`, through its socket."""

import asyncio
import json
import re
import signal
import socket
import subprocess
import sys
import time
from contextlib import ExitStack
from http.client import HTTPConnection

import numpy as np
import pytest
import soundfile
import soxr
from conftest import TINY_OPTIONS, serving, timed
from simulstream.client.wav_reader_client import stream_wav_files
from websockets.exceptions import ConnectionClosed, InvalidStatus
from websockets.sync.client import connect

from espnet2_reina.serving.access import Access
from espnet2_reina.serving.limits import Limits
from espnet2_reina.streaming.engine import Engine

END = json.dumps({"end_of_stream": True})


@pytest.fixture(scope="module")
def port(tiny):
    with serving(tiny) as port:
        yield port


def client(port, path="", **options):
    return connect(f"ws://127.0.0.1:{port}/{path}", proxy=None, max_queue=None, **options)


def pcm_of(clip, rate=16000):
    return (soxr.resample(clip.read().samples, 16000, rate) * 32767).astype("<i2")


def solo(translator, pcm, rate, language, **options):
    stream = translator.stream(language, **options)
    return timed(stream.push(pcm, rate) + stream.finish())


def replies(connection):
    found = []
    while "end_of_processing" not in (reply := json.loads(connection.recv(120))):
        found.append(reply)
    return found


def words_in(found):
    words = [(word["text"], word["delay"]) for reply in found for word in reply.get("words", ())]
    assert "".join(reply.get("new", "") for reply in found) == " ".join(text for text, _ in words)
    return words


def until_closed(connection):
    """The replies, and the close frame's code."""
    found = []
    with pytest.raises(ConnectionClosed) as closed:
        while True:
            found.append(json.loads(connection.recv(120)))
    return found, closed.value.rcvd and closed.value.rcvd.code


def refusal(connection):
    """The error messages, and the close frame's code."""
    found, code = until_closed(connection)
    return " ".join(reply["error"] for reply in found if "error" in reply), code


def test_interleaved_clients_get_their_solo_results_beside_one_that_drops_and_one_that_errs(
    tiny, port, clips, monkeypatch
):
    batches, step = [], Engine.step
    monkeypatch.setattr(Engine, "step", lambda self, streams: batches.append(len(busy := step(self, streams))) or busy)
    speakers = [(pcm_of(clips[0]), 16000, "fr", 1.5), (pcm_of(clips[1], 44100), 44100, "es", 3)]
    with client(port) as first, client(port) as second, client(port) as dropping:
        for connection, (_, rate, language, latency) in zip((first, second), speakers, strict=True):
            connection.send(
                json.dumps({"sample_rate": rate, "source_lang": language, "latency": latency, "live": False})
            )
        dropping.send(speakers[0][0].tobytes())
        dropping.socket.sendall(b"\x82\xfe\x10\x00" + bytes(100))  # the start of a frame of 4,096 bytes
        dropping.socket.shutdown(socket.SHUT_RDWR)
        for start in range(0, 500000, 3333):  # an odd count, so that frames end inside samples
            for connection, (pcm, *_) in zip((first, second), speakers, strict=True):
                connection.send(pcm.tobytes()[start : start + 3333])
            if start == 33330:
                second.send("{not JSON")
        first.send(END)
        second.send(END)
        results = replies(first), replies(second)
    assert [sum("JSON" in reply.get("error", "") for reply in found) for found in results] == [0, 1]
    assert max(batches) >= 2
    for found, (pcm, rate, language, latency) in zip(results, speakers, strict=True):
        assert words_in(found) == solo(tiny, pcm, rate, language, latency=latency)


def test_a_connection_carries_streams_in_turn_each_with_its_own_settings(tiny, port, clips):
    pcm = pcm_of(clips[0])
    with client(port) as connection:
        for message in (END, '{"source_lang": "fr"}', pcm.tobytes(), '{"sample_rate": 8000}', END, pcm.tobytes(), END):
            connection.send(message)
        empty, named, detected = (replies(connection) for _ in range(3))
    assert words_in(empty) == []
    assert any("keeps its settings" in reply.get("error", "") for reply in empty + named)
    assert words_in(named) == solo(tiny, pcm, 16000, "fr")
    assert words_in(detected) == solo(tiny, pcm, 16000, None)
    assert detected[-1]["source_lang"] == "fr"


def test_live_audio_that_piles_up_is_hurried_with_a_notice_and_all_heard(port, clips):
    pcm = pcm_of(clips[0])
    with client(port) as connection:
        for message in ('{"live": true, "source_lang": "fr"}', pcm.tobytes(), END):
            connection.send(message)
        found = replies(connection)
    assert "bigger chunks" in found[0]["notice"]
    assert words_in(found) and found[-1]["heard"] == len(pcm) / 16000


def test_simulstreams_own_client_is_served(port, clips, tmp_path, caplog):
    soundfile.write(tmp_path / "a.wav", pcm_of(clips[0], 48000), 48000)
    with caplog.at_level("DEBUG", "simulstream.wav_reader_client"):
        asyncio.run(stream_wav_files(f"ws://127.0.0.1:{port}/", [str(tmp_path / "a.wav")], 100, "en", "fr"))
    found = [json.loads(record.message) for record in caplog.records if record.message.startswith("{")]
    assert len(words_in(found)) > 4 and found[-1] == {"end_of_processing": True}
    assert {reply["deleted"] for reply in found[:-1]} == {""}


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"target_lang": "de"}, "only translates into English"),
        ({"source_lang": "é" * 60}, "not a language"),
        ({"source_lang": ["fr"]}, "source_lang"),
        ({"sample_rate": 0}, "sample rate"),
        ({"latency": float("nan")}, "latency"),
    ],
)
def test_settings_that_cannot_be_met_are_refused(port, settings, cause):
    with client(port) as connection:
        connection.send(json.dumps(settings))
        errors, code = refusal(connection)
    assert cause in errors and code == 1008


def test_each_limit_has_a_clear_refusal_and_frees_its_place(tiny, clips):
    speech = np.resize(pcm_of(clips[0]), 50000).tobytes()
    with serving(tiny, limits=Limits(max_clients=2, max_frame_mb=0.1, max_queue_mb=0.5)) as port, ExitStack() as stack:
        first, second, third = (stack.enter_context(client(port)) for _ in range(3))
        assert refusal(third) == ("the server has its 2 clients; try again later", 1013)
        first.send(speech * 2)
        assert refusal(first)[1] == 1009
        with pytest.raises(ConnectionClosed):
            for _ in range(10000):
                second.send(speech)
        assert refusal(second) == ("more than 0.5 MB of audio is queued; send it more slowly", 1013)
        with client(port) as later:
            later.send(END)
            assert words_in(replies(later)) == []


def test_a_failed_batch_ends_its_streams_and_not_the_server(port, monkeypatch):
    with client(port) as connection, monkeypatch.context() as patch:
        patch.setattr(Engine, "step", lambda *_: 1 / 0)
        connection.send(END)
        assert refusal(connection) == ("the server failed on this stream; see its log", 1011)
    with client(port) as connection:
        connection.send(END)
        assert words_in(replies(connection)) == []


def status(port, path="", **options):
    try:
        with client(port, path, **options):
            return 101
    except InvalidStatus as refused:
        return refused.response.status_code


def get(port, path, **headers):
    (connection := HTTPConnection("127.0.0.1", port)).request("GET", path, headers=headers)
    return connection.getresponse().status


def test_other_sites_are_kept_out(port):
    assert status(port, origin=f"http://127.0.0.1:{port}") == 101
    assert [status(port, origin=site) for site in ("https://example.org", "null", "http://127.0.0.1:1")] == [403] * 3
    assert [get(port, "/"), get(port, "/", Host=f"example.org:{port}"), get(port, "/../server.py")] == [200, 403, 404]


def test_a_token_is_asked_of_the_page_and_the_socket(tiny):
    with serving(tiny, access=Access("sésame", ["https://example.org/"])) as port:
        assert [status(port, path) for path in ("", "?token=sesame", "page.js", "?token=s%C3%A9same")] == [
            401,
            401,
            200,
            101,
        ]
        assert status(port, "?token=s%C3%A9same", origin="https://example.org") == 101
        assert [get(port, "/"), get(port, "/?token=s%C3%A9same", Host="example.org")] == [401, 200]
    with serving(tiny, access=Access("open")) as port:
        assert status(port, additional_headers={"Authorization": "Bearer open"}) == 101


@pytest.mark.parametrize("host", ["0.0.0.0", "", "::", "example.org"])
def test_any_address_but_loopback_needs_a_token(reina, monkeypatch, host):
    monkeypatch.delenv("REINA_TOKEN", raising=False)
    with pytest.raises(SystemExit, match="needs a token"):
        reina("serve", "--host", host)


def test_silent_connections_are_closed_after_their_words_and_a_waiting_client_is_not(tiny, clips, monkeypatch):
    pcm, step = pcm_of(clips[0]), Engine.step
    expected = solo(tiny, pcm, 16000, "fr")
    assert Limits().max_idle_seconds == 60
    with serving(tiny, limits=Limits(max_clients=2, max_idle_seconds=2)) as port:
        with client(port) as silent, client(port) as stalled:
            stalled.send('{"source_lang": "fr", "live": false}')
            stalled.send(pcm.tobytes())
            assert refusal(silent) == ("nothing was sent for 2 s; connect again to go on", 1008)
            found, code = until_closed(stalled)
            assert (words_in(found), code) == (expected, 1008)
        # Its audio takes longer than the limit to translate.
        monkeypatch.setattr(Engine, "step", lambda *given: time.sleep(0.4) or step(*given))
        with client(port) as waiting:
            for message in ('{"source_lang": "fr", "live": false}', pcm.tobytes(), END):
                waiting.send(message)
            assert words_in(replies(waiting)) == expected
            waiting.send(END)
            assert words_in(replies(waiting)) == []


def test_sigterm_gives_each_client_its_last_words_and_a_close_frame(tiny, clips):
    pcm = pcm_of(clips[0])[: 5 * 8000 + 100]
    command = [sys.executable, "-m", "espnet2_reina.bin.reina", "serve", "--port", "0", *TINY_OPTIONS]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server, ExitStack() as stack:
        stack.callback(server.kill)
        port = next(filter(None, map(re.compile(r"ws://.*:(\d+)/").search, server.stderr)))[1]
        speaking, silent = (stack.enter_context(client(port)) for _ in range(2))
        speaking.send('{"source_lang": "fr", "live": false}')
        speaking.send(pcm.tobytes())
        first = json.loads(speaking.recv(120))
        server.send_signal(signal.SIGTERM)
        found, code = until_closed(speaking)
        assert (words_in([first, *found]), code) == (solo(tiny, pcm, 16000, "fr"), 1001)
        assert until_closed(silent) == ([], 1001)
        assert server.wait(120) == 0 and "Traceback" not in server.stderr.read()


def test_a_shutdown_says_how_much_of_a_long_queue_it_left(tiny, clips, monkeypatch):
    monkeypatch.setattr("espnet2_reina.serving.server.SECONDS_TO_FINISH", 0)
    with ExitStack() as stack:
        with serving(tiny) as port:
            connection = stack.enter_context(client(port))
            for message in ('{"source_lang": "fr", "live": false}', np.resize(pcm_of(clips[0]), 480000).tobytes(), END):
                connection.send(message)
            connection.recv(120)
        found, code = until_closed(connection)
    (left,) = (float(re.search(r"last ([\d.]+) s", reply["notice"])[1]) for reply in found if "notice" in reply)
    assert code == 1001 and found[-1]["heard"] + left == pytest.approx(30, abs=0.1)
