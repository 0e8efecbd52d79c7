"""Do one job of a recipe's step, on a cluster's node. The stage submits this, with the job's number in JOB."""

import os
import sys

from espnet2_reina.bin.console import one_line_errors, set_up_output
from espnet2_reina.recipe.jobs import Work


def main() -> None:
    set_up_output()
    with one_line_errors("run.sh"):
        Work.model_validate_json(sys.argv[1]).do(int(os.environ["JOB"]) - 1)


if __name__ == "__main__":
    main()
