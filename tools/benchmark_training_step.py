"""One optimiser step of each training stage with the paper's full-size configs, on one clip. Needs 20 GB of disk."""

import argparse
import re
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from measuring import measure

from espnet2_reina.data.dump import ClipShard, dump_audio
from espnet2_reina.data.manifest import read_manifest
from espnet2_reina.data.tagged_tokenizer import Tags, mistral_pieces, write_tokenizer
from espnet2_reina.recipe.config import TRAINING_STAGES

CONF = Path(__file__).parents[1] / "conf"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("manifest", type=Path, help="its first clip is used, and needs a transcript and a translation")
    parser.add_argument("--model", default="openai/whisper-medium")
    parser.add_argument("--ngpu", type=int, default=0)
    args = parser.parse_args()
    clip = read_manifest(args.manifest)[0]
    print(f"{clip.id}: {clip.read().seconds:.1f} s, tasks {', '.join(clip.tasks)}")

    with TemporaryDirectory() as temporary:
        folder = Path(temporary)
        ClipShard.write(folder, dump_audio(folder / "audio.ark", [(clip, clip.read())]))
        directions = [clip.direction, f"{clip.src_lang}-{clip.src_lang}"]
        write_tokenizer(folder, mistral_pieces(), Tags().extended(["de", "en", "es", "fr", clip.src_lang], directions))
        start = [f"--base_model={args.model}", f"--tokens={folder}"]
        for stage, name in TRAINING_STAGES.items():
            command = [
                *(sys.executable, "-m", "espnet2_reina.bin.reina_train", *start, f"--training_stage={stage}"),
                *(f"--config={CONF}/train_{name}_paper.yaml", f"--output_dir={folder / name}", f"--ngpu={args.ngpu}"),
                *(f"--{mode}_data_path_and_name_and_type={folder},clip,clips" for mode in ("train", "valid")),
                *("--batch_size=1", "--num_iters_per_epoch=1", "--max_epoch=1", "--num_workers=0"),
            ]
            whole = measure(command, log := folder / f"{name}.log")
            step, loss = (re.findall(rf" {key}=([^,]+)", log.read_text())[0] for key in ("train_time", "loss"))
            print(f"stage {stage}: the step {float(step):.1f} s, loss {loss}; the command {whole}", flush=True)
            start = [f"--base_model={folder / name / 'base'}"]


if __name__ == "__main__":
    main()
