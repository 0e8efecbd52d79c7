"""Copying a recipe out of the package, for those who have no checkout."""

import shlex
import shutil
import sys
from pathlib import Path

from espnet2_reina.errors import UserError
from espnet2_reina.files import write_text

PACKAGE = Path(__file__).parents[1]
# A wheel has the recipes inside the package (see setup.py); a checkout has them beside it.
RECIPES = PACKAGE / "egs2" if (PACKAGE / "egs2").is_dir() else PACKAGE.parent / "egs2"
SCRIPTS = ("run.sh", "st.sh", "cmd.sh")


def lay_out(name: str, folder: Path) -> Path:
    """Returns the copy's run.sh, which uses this installation."""
    recipes = {path.parents[1].name: path.parent for path in sorted(RECIPES.glob("*/st1/run.sh"))}
    if name not in recipes:
        raise UserError(f"there is no recipe {name!r}; choose from {', '.join(recipes)}")
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise UserError(f"{folder} is in use; name a new or an empty folder")
    for part in ("conf", "utils"):
        shutil.copytree(recipes[name] / part, folder / part)
    for part in (*SCRIPTS, "README.md"):
        shutil.copyfile(recipes[name] / part, folder / part)
    write_text(folder / "path.sh", f"# The Python that has espnet2-reina.\npython={shlex.quote(sys.executable)}\n")
    for script in (*(folder / part for part in SCRIPTS), *folder.glob("utils/*.sh")):
        script.chmod(0o755)
    return folder / "run.sh"
