"""Run one stage of the recipe in the working directory. st.sh calls this; its options are described there."""

from collections.abc import Sequence

from espnet2_reina.bin.console import Parser, one_line_errors, set_up_output
from espnet2_reina.errors import located
from espnet2_reina.recipe.config import RunOptions
from espnet2_reina.recipe.plan import Plan
from espnet2_reina.recipe.stages import run_stage


def main(argv: Sequence[str] | None = None) -> None:
    parser = Parser(prog="run.sh", description=__doc__)
    parser.add_argument("number", type=int)
    for name in RunOptions.model_fields:
        parser.add_argument(f"--{name}")
    given = vars(parser.parse_args(argv))
    number = given.pop("number")
    set_up_output()
    with one_line_errors("run.sh"):
        with located("bad option"):
            options = RunOptions.parse({name: value for name, value in given.items() if value})
        run_stage(Plan(options), number)


if __name__ == "__main__":
    main()
