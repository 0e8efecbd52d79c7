import json
import os
import subprocess
import sys

from conftest import TINY

MODULE = """
from espnet2_reina.streaming.policies.base import AbsPolicy

class Unfocused(AbsPolicy):
    def scores(self, hypotheses):
        return [1 - hypothesis.attention.amax(-1) for hypothesis in hypotheses]
"""


def test_a_policy_from_another_package_drives_the_command(tmp_path, clips):
    (tmp_path / "my_package.py").write_text(MODULE)
    (metadata := tmp_path / "my_package-1.dist-info").mkdir()
    (metadata / "METADATA").write_text("Metadata-Version: 2.1\nName: my-package\nVersion: 1\n")
    (metadata / "entry_points.txt").write_text("[espnet2_reina.policy]\nunfocused = my_package:Unfocused\n")
    options = ["--model", TINY, "--source-lang", "fr", "--policy", "unfocused", "--threshold", "1", "--format", "jsonl"]
    program = "import sys; from espnet2_reina.bin.reina import main; main(); print(*sys.modules, file=sys.stderr)"
    done = subprocess.run(
        [sys.executable, "-c", program, "translate", clips[0].audio, *options],
        env=os.environ | {"PYTHONPATH": str(tmp_path)},
        capture_output=True,
        text=True,
        check=True,
    )
    assert json.loads(done.stdout.splitlines()[0])["delay"] < clips[0].read().seconds
    assert not {"transformers", "espnet2.tasks"} & set(done.stderr.split())
