"""Stages 8, 9 and 11: calibrate the trained model, decode with it, and pack it."""

import json
from pathlib import Path

from espnet2_reina.data.dump import ClipShard
from espnet2_reina.files import write_text
from espnet2_reina.models.checkpoint import POLICY_WEIGHTS
from espnet2_reina.models.passes import PassShard
from espnet2_reina.recipe.example import trace_example
from espnet2_reina.recipe.plan import CALIBRATIONS, EXAMPLE, TEACHER_FORCED, Plan
from espnet2_reina.scoring.teacher_forced import replay_curve, wrong_percent_at
from espnet2_reina.streaming.calibration import Scorer, calibrate, trace_clips
from espnet2_reina.streaming.evaluation import decode, operating_points
from espnet2_reina.streaming.packed import PackedModel
from espnet2_reina.streaming.policies.base import AbsPolicy
from espnet2_reina.streaming.thresholds import Calibration, Calibrations
from espnet2_reina.streaming.translator import StreamingTranslator


def calibrate_policies(plan: Plan, folder: Path) -> None:
    translator = _trained(plan)
    dev = plan.config.dev_set
    passes = PassShard(plan.passes(dev).require().folder)
    # LAAL counts the reference's words, so the clips go with their own references, as in stage 9.
    labelled = {clip.id for clip in ClipShard(plan.labels(dev).folder)}
    clips = [clip for clip in ClipShard(plan.dump(dev).folder) if clip.id in labelled]
    calibrations = calibrate(translator.engine(), _streaming_policies(plan, translator), clips, passes)
    Calibrations(calibrations=calibrations).write(folder / CALIBRATIONS)


def decode_set(plan: Plan, name: str, folder: Path) -> None:
    translator = _trained(plan)
    translator.calibrations = _calibrations(plan)
    points = operating_points(plan.config.policies, plan.config.latencies)
    decode(translator, translator.engine(), ClipShard(plan.dump(name).folder), points, folder)

    scorers: dict[str, Scorer] = {name: p.scores for name, p in _streaming_policies(plan, translator).items()}
    scorers["top probability"] = lambda cuts: [-cut.top_log_prob for cut in cuts]
    traces = trace_clips(PassShard(plan.passes(name).folder), scorers, translator.base.tokenizer.end)
    if n_clips := len(traces["top probability"]):
        curves = {rule: replay_curve(rule_traces) for rule, rule_traces in traces.items()}
        wrong = {rule: [wrong_percent_at(c, lag) for lag in plan.config.latencies] for rule, c in curves.items()}
        table = {"clips": n_clips, "lags": plan.config.latencies, "wrong_percent": wrong}
        if plan.base_stages:
            table["along"] = "reference" if plan.uses_references(name) else "first model's offline output"
        write_text(folder / TEACHER_FORCED, json.dumps(table))
    if example := trace_example(plan, name, translator, folder):
        write_text(folder / EXAMPLE, json.dumps(example))


def pack(plan: Plan, folder: Path) -> None:
    description = PackedModel(
        format_version=1 if plan.checkpoint.is_whisper and not plan.base_stages else 2,
        # A folder's path would tell the model's users about this machine.
        base_model=Path(plan.model).name if Path(plan.model).is_dir() else plan.model,
        profile=plan.config.profile,
        components=plan.components.on(plan.checkpoint),
        calibrations=_calibrations(plan),
    )
    description.save(folder, plan.checkpoint, plan.policy().folder / POLICY_WEIGHTS)


def _trained(plan: Plan) -> StreamingTranslator:
    return plan.translator(plan.checkpoint, plan.policy().folder / POLICY_WEIGHTS)


def _calibrations(plan: Plan) -> list[Calibration]:
    return Calibrations.read(plan.calibration().folder / CALIBRATIONS).calibrations


def _streaming_policies(plan: Plan, translator: StreamingTranslator) -> dict[str, AbsPolicy]:
    policies = {name: translator.policy(name) for name in plan.config.policies}
    return {name: policy for name, policy in policies.items() if not policy.waits_for_end}
