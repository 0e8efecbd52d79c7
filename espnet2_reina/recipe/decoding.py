"""Stage 9: every policy at every latency, in parts that jobs share and that survive a kill."""

import json
import shutil
from itertools import batched
from pathlib import Path

from pydantic import TypeAdapter

from espnet2_reina.data.dump import ClipShard
from espnet2_reina.data.manifest import check_translations
from espnet2_reina.files import replacing, write_text
from espnet2_reina.models.passes import PassShard
from espnet2_reina.recipe.example import trace_example
from espnet2_reina.recipe.jobs import Share, run_jobs
from espnet2_reina.recipe.loading import load_calibrated
from espnet2_reina.recipe.plan import EXAMPLE, TEACHER_FORCED, Plan
from espnet2_reina.scoring.instances import Instance
from espnet2_reina.scoring.teacher_forced import replay_curve, wrong_percent_at
from espnet2_reina.streaming.calibration import Scorer, trace_clips
from espnet2_reina.streaming.evaluation import Evaluation, bracketing_points, operating_points
from espnet2_reina.streaming.sweep import CLIPS_PER_GROUP

PARTS = "parts"
# A CPU's batches are small, so its parts can be.
CLIPS_PER_CPU_PART = 20
ROWS = TypeAdapter(list[list[Instance]])


def decode_set(plan: Plan, name: str, folder: Path) -> None:
    check_translations(ClipShard(plan.dump(name).folder))
    run_jobs(
        plan, "decoding.decode_parts", name, folder=folder, n_parts=len(_parts(plan, name, folder)), uses_model=True
    )
    run_jobs(plan, "decoding.join_parts", name, folder=folder, uses_model=True)
    shutil.rmtree(folder / PARTS)


def decode_parts(plan: Plan, name: str, folder: Path, share: Share) -> None:
    clips, evaluation = ClipShard(plan.dump(name).folder), _evaluation(plan, name)
    for path, numbers in list(_parts(plan, name, folder).items())[share.number :: share.count]:
        if not path.exists():
            rows = evaluation.translate([clips[number] for number in numbers])
            with replacing(path) as partial:
                partial.write_bytes(ROWS.dump_json(rows))


def join_parts(plan: Plan, name: str, folder: Path) -> None:
    clips, evaluation = ClipShard(plan.dump(name).folder), _evaluation(plan, name)
    evaluation.write(
        clips, [row for path in _parts(plan, name, folder) for row in ROWS.validate_json(path.read_bytes())], folder
    )

    tuned = {
        point.policy: t.policy for point, t in zip(evaluation.points, evaluation.tracks_for(clips[0]), strict=True)
    }
    scorers: dict[str, Scorer] = {n: p.scores for n, p in tuned.items() if not p.waits_for_end and not p.decodes_to_end}
    scorers["top probability"] = lambda cuts: [-cut.top_log_prob for cut in cuts]
    traces = trace_clips(PassShard(plan.passes(name).folder), scorers, evaluation.translator.base.tokenizer.end)
    if n_clips := len(traces["top probability"]):
        curves = {rule: replay_curve(rule_traces) for rule, rule_traces in traces.items()}
        wrong = {rule: [wrong_percent_at(c, lag) for lag in plan.config.latencies] for rule, c in curves.items()}
        table = {"clips": n_clips, "lags": plan.config.latencies, "wrong_percent": wrong}
        if plan.base_stages:
            table["along"] = "reference" if plan.uses_references(name) else "first model's offline output"
        write_text(folder / TEACHER_FORCED, json.dumps(table))
    if example := trace_example(plan, name, evaluation.translator, folder):
        write_text(folder / EXAMPLE, json.dumps(example))


def _parts(plan: Plan, name: str, folder: Path) -> dict[Path, tuple[int, ...]]:
    """Timed clips are one part, so that no job competes with another for the machine."""
    n_clips = len(ClipShard(plan.dump(name).folder))
    size = n_clips if plan.config.timed else CLIPS_PER_GROUP if plan.options.ngpu else CLIPS_PER_CPU_PART
    return {folder / PARTS / f"{part[0]}-{part[-1]}.json": part for part in batched(range(n_clips), size)}


def _evaluation(plan: Plan, name: str) -> Evaluation:
    translator, scoring = load_calibrated(plan), plan.scoring(name)
    engine, points = translator.engine(), operating_points(plan.config.policies, plan.config.latencies)
    directions = sorted({clip.direction for clip in ClipShard(plan.dump(name).folder)})
    if pinned := {direction: bounds for direction in directions if (bounds := scoring.pinned(direction))}:
        points += bracketing_points(translator.calibrations, engine.settings, pinned, scoring.bounds_on)
    return Evaluation(translator, engine, list(dict.fromkeys(points)), plan.config.timed)
