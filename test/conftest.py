import asyncio
import os
import re
import shutil
from contextlib import contextmanager
from pathlib import Path
from queue import SimpleQueue
from threading import Thread

import platformdirs
import pytest
import torch
import yaml
from file_server import FileServer

from espnet2_reina import StreamingTranslator
from espnet2_reina.bin.reina import main
from espnet2_reina.corpora.asterisk import Asterisk
from espnet2_reina.data.tagged_tokenizer import Tags, train_pieces, write_tokenizer
from espnet2_reina.data.tape import Tape
from espnet2_reina.models.checkpoint import Checkpoint
from espnet2_reina.serving.access import Access
from espnet2_reina.serving.limits import Limits
from espnet2_reina.serving.server import Server
from espnet2_reina.streaming.engine import Engine
from espnet2_reina.streaming.policies.base import AbsPolicy
from espnet2_reina.streaming.state import StreamState

TINY, BASE = "openai/whisper-tiny", "openai/whisper-base"
TINY_OPTIONS = ["--model", TINY, "--device", "cpu", "--padding", "condensed"]
PROMPTS = ["fr-agent-pass", "es-conf-invalid", "fr-vm-starmain", "es-vm-toenternumber"]
REINASTREAM = {
    "encoder_conf": {"padding": "none", "position_code": "time2vec"},
    "decoder": "tagged",
    "decoder_conf": {"width": 16, "layers": 2, "heads": 2},
    "text_encoder": "t5",
    "text_encoder_conf": {"layers": 1, "heads": 2},
}


class Budget(AbsPolicy):
    """Allows one more token with each chunk of 0.1 s, so that a READ falls between every two tokens."""

    def scores(self, hypotheses):
        return [torch.arange(len(h.states)) - h.attention.shape[1] / 5 + 0.5 for h in hypotheses]


def edit(path, **changes):
    path.write_text(yaml.safe_dump(yaml.safe_load(path.read_text()) | changes, sort_keys=False))


def timed(words):
    return [(word.text, word.delay) for word in words]


def run_tracks(engine, audio, *tracks):
    """Hand the engine a whole French clip."""
    prompts = {"fr": engine.model.tokenizer.prompt("fr", "en")}
    engine.run([StreamState(prompts, list(tracks), Tape(audio), ended=True)])


def unguarded(translator, **settings):
    return Engine(translator.base, translator.engine(**settings).settings.adjusted(safeguards=False))


@contextmanager
def serving(translator, access=None, limits=None):
    """A server on a thread of its own; gives its port."""
    server, started = Server(translator, {}, access or Access(), limits or Limits()), SimpleQueue()

    async def listen():
        async with server.listening("127.0.0.1", 0) as port:
            started.put((port, asyncio.get_running_loop(), stop := asyncio.Event()))
            await stop.wait()

    (thread := Thread(target=asyncio.run, args=(listen(),), daemon=True)).start()
    port, loop, stop = started.get(timeout=60)
    try:
        yield port
    finally:
        loop.call_soon_threadsafe(stop.set)
        thread.join()


def written(log):
    return re.findall(r"^wrote (?!exp/\.checked)(.*)", log, re.MULTILINE)


@pytest.fixture(scope="session")
def downloads():
    """Real speech for the tests: the Asterisk prompts, fetched once into the user's cache."""
    return platformdirs.user_cache_path("espnet2_reina-tests")


@pytest.fixture(scope="session")
def asterisk_sets(downloads):
    return Asterisk().prepare(downloads, None)


@pytest.fixture(scope="session")
def prompts(asterisk_sets):
    return {clip.id: clip for clips in asterisk_sets.values() for clip in clips}


@pytest.fixture(scope="session")
def clips(prompts):
    return [prompts[name] for name in PROMPTS]


@pytest.fixture(scope="session")
def tiny():
    return StreamingTranslator.from_pretrained(TINY, device="cpu", padding="condensed")


@pytest.fixture(scope="session")
def tiny_with_policy(tiny):
    """An untrained network: its decisions are arbitrary, which suits tests of the machinery."""
    from espnet2_reina.models.policy_network import TransformerPolicy

    torch.manual_seed(0)
    network = TransformerPolicy(tiny.base.decoder.width, width=16).eval()
    return StreamingTranslator(
        TINY, tiny.base, "live", {"reina": network, "dig-sst": network}, tiny.calibrations, tiny.arithmetic
    )


@pytest.fixture(scope="session")
def micro_whisper(tmp_path_factory):
    """A Whisper checkpoint with random weights, small enough to train in a test."""
    from transformers import WhisperConfig, WhisperForConditionalGeneration

    folder = tmp_path_factory.mktemp("micro_whisper")
    sides = {"layers": 2, "attention_heads": 2, "ffn_dim": 32}
    shape = {f"{side}_{name}": size for side in ("encoder", "decoder") for name, size in sides.items()}
    torch.manual_seed(0)
    WhisperForConditionalGeneration(WhisperConfig(d_model=16, **shape)).save_pretrained(folder)
    shutil.copyfile(Checkpoint(TINY).folder / "tokenizer.json", folder / "tokenizer.json")
    (folder / "generation_config.json").write_text("{}")
    return folder


@pytest.fixture(scope="session")
def tokens(tmp_path_factory, clips):
    """A tokenizer's folder for the directions of `clips`."""
    folder = tmp_path_factory.mktemp("tokens")
    pieces = train_pieces([text for clip in clips for text in (clip.transcript, clip.translation)], 400)
    write_tokenizer(folder, pieces, Tags().extended(["en", "es", "fr"], ["es-en", "es-es", "fr-en", "fr-fr"]))
    return folder


@pytest.fixture
def loaded_once(tiny, monkeypatch):
    """The commands use the session's model, whatever their options say."""
    monkeypatch.setattr("espnet2_reina.bin.commands.load_translator", lambda _: tiny)


@pytest.fixture
def file_server(tmp_path, monkeypatch):
    monkeypatch.setattr("espnet2_reina.corpora.downloading.SECONDS_BETWEEN_TRIES", 0)
    with FileServer(tmp_path / "served") as server:
        Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def reference_data():
    """Files that cannot be distributed with the project."""
    if "REINA_TEST_DATA" not in os.environ:
        pytest.skip("REINA_TEST_DATA is not set")
    return Path(os.environ["REINA_TEST_DATA"])


@pytest.fixture
def reina(capsys):
    """Run the command, and give its standard output and standard error."""

    def run(*arguments):
        main([str(argument) for argument in arguments])
        return capsys.readouterr()

    return run
