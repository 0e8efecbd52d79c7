import os
from pathlib import Path

import pooch
import pytest
import torch

from espnet2_reina import StreamingTranslator
from espnet2_reina.bin.reina import main
from espnet2_reina.corpora.asterisk import Asterisk

TINY = "openai/whisper-tiny"
PROMPTS = ["fr-agent-pass", "es-conf-invalid", "fr-vm-starmain", "es-vm-toenternumber"]


@pytest.fixture(scope="session")
def downloads():
    """Real speech for the tests: the Asterisk prompts, fetched once into the user's cache."""
    return Path(pooch.os_cache("espnet2_reina-tests"))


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
    return StreamingTranslator.from_pretrained(TINY, device="cpu")


@pytest.fixture(scope="session")
def tiny_with_policy(tiny):
    """An untrained network: its decisions are arbitrary, which suits tests of the machinery."""
    from espnet2_reina.models.policy_network import TransformerPolicy

    torch.manual_seed(0)
    network = TransformerPolicy(tiny.base.decoder.width, width=16).eval()
    return StreamingTranslator(TINY, tiny.base, "live", network, tiny.calibrations)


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
