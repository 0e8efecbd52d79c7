"""The metadata is in pyproject.toml. This puts the recipes into the wheel, for `reina recipe`."""

import shutil
from pathlib import Path

from setuptools import setup
from setuptools.command.build_py import build_py


class BuildWithRecipes(build_py):
    def run(self) -> None:
        super().run()
        if self.editable_mode:
            return
        for script in Path("egs2").glob("*/st1/run.sh"):
            # Links are followed, so each recipe gets its own copy of the shared files.
            shutil.copytree(
                script.parent,
                Path(self.build_lib, "espnet2_reina", script.parent),
                ignore=shutil.ignore_patterns("data", "downloads", "dump", "exp", "RESULTS.md", "*.png"),
                dirs_exist_ok=True,
            )


setup(cmdclass={"build_py": BuildWithRecipes})
