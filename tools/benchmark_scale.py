"""How a recipe's time and memory grow with a corpus: the toy recipe, with one more set of synthetic text pairs."""

import argparse
import sys
from collections.abc import Iterator
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory

import yaml
from measuring import measure

from espnet2_reina.config import read_yaml
from espnet2_reina.corpora.toy_grammar import german_clause
from espnet2_reina.data.kaldi import write_data_dir
from espnet2_reina.data.utterance import Utterance
from espnet2_reina.recipe.layout import lay_out


def pairs(n_rows: int) -> Iterator[Utterance]:
    """Of about 15 words a side, with ids that need sorting."""
    rng = Random(0)
    clauses = [german_clause(rng) for _ in range(1000)]
    for number in range(n_rows):
        chosen = rng.choices(clauses, k=3)
        yield Utterance(
            f"pair-{number}", "", "de", "en", " ".join(c.source for c in chosen), " ".join(c.target for c in chosen)
        )


def benchmark(n_rows: int, folder: Path) -> None:
    script, log = lay_out("toy", folder / "toy"), folder / "log"
    config = read_yaml(path := script.parent / "conf/recipe.yaml")
    config["train_sets"]["large"] = 4
    config["corpus_conf"] = dict.fromkeys(config["corpus_conf"], 16)
    path.write_text(
        yaml.safe_dump(config | {"variants": {}, "offline_changes": {"max_epoch": 1, "num_iters_per_epoch": 1}})
    )
    measure([script, "--stop_stage", 1], log)

    def row(title: str, *command: object) -> None:
        print(f"{n_rows:,} rows, {title}: {measure(command, log)}", flush=True)

    row("writing the data directory", sys.executable, __file__, n_rows, "--write", script.parent / "data/large")
    row("stages 2 and 3", script, "--stage", 2, "--stop_stage", 3)
    row("stage 4", script, "--stage", 4, "--stop_stage", 4)
    row("stage 5, one step", script, "--stage", 5, "--stop_stage", 5)
    row("stages 2 to 5 again", script, "--stage", 2, "--stop_stage", 5)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", type=int, nargs="+")
    parser.add_argument("--write", type=Path, metavar="DIR", help="only write the data directory")
    args = parser.parse_args()
    for n_rows in args.rows:
        if args.write:
            write_data_dir(args.write, pairs(n_rows))
        else:
            with TemporaryDirectory() as folder:
                benchmark(n_rows, Path(folder))


if __name__ == "__main__":
    main()
