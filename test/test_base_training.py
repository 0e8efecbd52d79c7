"""Training stages 1 and 2, and how the three stages follow each other."""

import math
import os
import signal
import subprocess
import sys
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
import yaml
from conftest import REINASTREAM
from safetensors.torch import load_file

from espnet2_reina.bin.reina_train import get_parser, main
from espnet2_reina.data.audio import Audio
from espnet2_reina.data.dump import ClipShard, dump_audio
from espnet2_reina.data.tagged_tokenizer import TaggedTokenizer
from espnet2_reina.tasks import trainer
from espnet2_reina.tasks.iterator import MixingIterFactory
from espnet2_reina.tasks.reina import ReinaTask
from espnet2_reina.tasks.samples import NO_TARGET, TASKS, LabelledClips, TaskRows, collate

CONF = Path(__file__).parents[1] / "conf"
CORPORA = ("translated", "transcribed", "text")
NO_DROPOUT = ("--decoder_conf=dropout=0.0", "--text_encoder_conf=dropout=0.0")


@pytest.fixture(scope="module")
def corpora(tmp_path_factory, clips):
    folder = tmp_path_factory.mktemp("corpora")
    for name in CORPORA:
        (folder / name).mkdir()
    short = [(clip, Audio(clip.read().samples[: 6000 + 2000 * n], 16000)) for n, clip in enumerate(clips)]
    dumped = list(dump_audio(folder / "audio.ark", short))
    ClipShard.write(folder / "translated", dumped)
    ClipShard.write(folder / "transcribed", (replace(clip, translation="") for clip in dumped))
    ClipShard.write(folder / "text", (replace(clip, audio="") for clip in clips))
    return folder


@pytest.fixture
def options(corpora, micro_whisper, tokens, tmp_path):
    """Stage 1's command line. Dropout is on, and accum_grad does not divide the epoch."""
    config = {
        "train_data_path_and_name_and_type": [[str(corpora / name), name, "clips"] for name in CORPORA],
        "valid_data_path_and_name_and_type": [[str(corpora / "translated"), "dev", "clips"]],
        "batch_size": 2,
        "accum_grad": 2,
        "num_iters_per_epoch": 3,
        "max_epoch": 3,
        "keep_nbest_models": 2,
        "optim": "adamw",
        "num_workers": 0,
        "use_matplotlib": False,
        "use_tensorboard": False,
        "resume": True,
    }
    (tmp_path / "later.yaml").write_text(yaml.safe_dump(config))
    first = {"training_stage": 1, "base_model": str(micro_whisper), "tokens": str(tokens)}
    (tmp_path / "first.yaml").write_text(yaml.safe_dump(config | REINASTREAM | first))
    return lambda name, *more, config="first": [
        f"--config={tmp_path / config}.yaml",
        f"--output_dir={tmp_path / name}",
        *more,
    ]


def weights_in(folder):
    return load_file(folder / "base/model.safetensors") | load_file(folder / "base/text_encoder.safetensors")


def build(options, *more):
    torch.manual_seed(0)
    return ReinaTask.build_model(get_parser().parse_args(options("unused", *more)))


def samples_of(corpora, tokens, rows):
    rng = np.random.default_rng(0)
    return [TaskRows(corpora / name, TaggedTokenizer(tokens), TASKS, 0).sample(index, rng) for name, index in rows]


def test_a_row_serves_the_tasks_that_it_has_the_fields_for(corpora, tokens, clips):
    tokenizer = TaggedTokenizer(tokens)
    samples = [sample for _, sample in samples_of(corpora, tokens, [(name, 0) for name in CORPORA])]
    assert [[key for key, value in sample.items() if len(value)] for sample in samples] == [
        ["waveform", "source", "asr", "mt", "st"],
        ["waveform", "asr"],
        ["source", "mt"],
    ]
    for task, language, text in (("asr", "fr", clips[0].transcript), ("st", "en", clips[0].translation)):
        inputs, targets = samples[0][task].T.tolist()
        assert targets == [*tokenizer.encode(text), tokenizer.end]
        assert inputs == [*tokenizer.text_prompt(language), *targets[:-1]]


def test_a_row_that_a_stage_cannot_use_is_drawn_again(corpora, tokens, tmp_path):
    transcribed, translated = (ClipShard(corpora / name)[n] for n, name in enumerate(("transcribed", "translated")))
    ClipShard.write(tmp_path, [transcribed, translated])
    for rows in (
        TaskRows(tmp_path, TaggedTokenizer(tokens), ["st"], 0),
        LabelledClips(tmp_path, TaggedTokenizer(tokens)),
    ):
        assert rows.sample(0, np.random.default_rng(0))[0] == translated.id


def test_whispers_prompt_is_given_and_not_learnt(corpora, tiny):
    _, sample = TaskRows(corpora / "translated", tiny.base.tokenizer, ["st"], 0).sample(0, np.random.default_rng(0))
    assert tuple(sample["st"][:4, 0].tolist()) == tiny.base.tokenizer.prompt("fr", "en")
    assert (sample["st"][:, 1] == NO_TARGET).nonzero().flatten().tolist() == [0, 1, 2]


def test_stage_2_cuts_four_clips_in_five_anywhere_and_keeps_the_targets(options):
    def samples(stage):
        args = get_parser().parse_args(options("unused", f"--training_stage={stage}"))
        args.tasks = TASKS
        rows = ReinaTask._corpora(args, args.valid_data_path_and_name_and_type)["dev"]
        return [rows.sample(0, np.random.default_rng(seed))[1] for seed in range(2000)]

    whole, cut = samples(1), samples(2)
    assert {len(sample["waveform"]) for sample in whole} == {6000}
    shares = np.array([len(sample["waveform"]) / 6000 for sample in cut])
    assert np.mean(shares < 1) == pytest.approx(0.8, abs=0.03)
    assert np.quantile(shares[shares < 1], [0.25, 0.75]) == pytest.approx([0.25, 0.75], abs=0.04)
    assert all(torch.equal(sample["st"], whole[0]["st"]) for sample in cut)


def test_a_mixed_batch_has_each_tasks_mean_loss_and_their_sum(options, corpora, tokens):
    model = build(options).eval()
    samples = samples_of(corpora, tokens, [("text", 1), ("translated", 3), ("transcribed", 2), ("translated", 0)])
    loss, together, _ = model(**collate(samples)[1])
    alone = [model(**collate([sample])[1])[1] for sample in samples]
    assert all(list(stats) == list(together) for stats in alone)
    for task in TASKS:
        counts = [len(sample[task]) for _, sample in samples]
        assert [math.isnan(stats[f"loss_{task}"].item()) for stats in alone] == [not count for count in counts]
        total = np.nansum([stats[f"loss_{task}"].item() * count for stats, count in zip(alone, counts, strict=True)])
        assert together[f"loss_{task}"].item() == pytest.approx(total / sum(counts), abs=1e-4)
    assert loss.item() == pytest.approx(sum(together[f"loss_{task}"].item() for task in TASKS), abs=1e-4)


def test_recomputed_layers_keep_less_and_give_every_weight_the_same_gradient(options, corpora, tokens):
    batch = collate(samples_of(corpora, tokens, [("translated", 0), ("translated", 3)]))[1]
    gradients, kept = [], []
    for recompute in (False, True):
        model, saved = build(options, f"--recompute_layers={recompute}").train(), []
        with torch.autograd.graph.saved_tensors_hooks(lambda t, saved=saved: saved.append(t) or t, lambda t: t):
            loss = model(**batch)[0]
        loss.backward()
        gradients.append({name: weight.grad for name, weight in model.named_parameters()})
        kept.append(len(saved))
    assert all(gradient.any() for gradient in gradients[0].values())
    torch.testing.assert_close(*gradients)
    assert kept[1] < kept[0] / 2


def test_mixed_precision_gives_nearly_the_same_loss(options, corpora, tokens):
    model, batch = build(options).eval(), collate(samples_of(corpora, tokens, [(name, 1) for name in CORPORA]))[1]
    with torch.autocast("cpu", torch.bfloat16):
        loss = model(**batch)[0]
    loss.backward()
    assert loss.item() == pytest.approx(model(**batch)[0].item(), rel=0.01)
    assert all(weight.grad.isfinite().all() for weight in model.parameters())


def test_a_run_killed_in_every_save_ends_with_the_weights_of_its_seed(options, tmp_path, monkeypatch):
    main(options("unbroken", "--training_stage=2"))
    main(options("other seed", "--training_stage=2", "--seed=1"))
    survived = set()

    def dying_save(state, path):
        epoch = state["reporter"]["epoch"] if "reporter" in state else None
        if (path.name, epoch) not in survived:
            survived.add((path.name, epoch))
            path.write_bytes(b"half")
            raise KeyboardInterrupt
        torch.serialization.save(state, path)

    monkeypatch.setattr(trainer, "_torch_save", dying_save)
    for _ in range(7):  # two saves an epoch, and the average
        with pytest.raises(SystemExit, match="130"):
            main(options("killed", "--training_stage=2"))
        assert not (tmp_path / "killed/base").exists()
    main(options("killed", "--training_stage=2"))
    killed, unbroken, other = (weights_in(tmp_path / name) for name in ("killed", "unbroken", "other seed"))
    torch.testing.assert_close(killed, unbroken, atol=0, rtol=0)
    assert not torch.equal(other["model.decoder.output.weight"], unbroken["model.decoder.output.weight"])


def start_ranks(arguments, meeting):
    shared = ["--dist_backend=gloo", "--dist_world_size=2", f"--dist_init_method=file://{meeting}"]
    command = [sys.executable, "-m", "espnet2_reina.bin.reina_train", *arguments, *shared]
    environment = os.environ | {"OMP_NUM_THREADS": "1"}
    return [subprocess.Popen([*command, f"--dist_rank={rank}"], env=environment) for rank in range(2)]


def finish(ranks):
    try:
        assert [rank.wait(timeout=240) for rank in ranks] == [0, 0]
    finally:
        for rank in ranks:
            rank.kill()


def test_two_processes_average_their_gradients_when_one_lacks_a_task(options, corpora, tokens, tmp_path):
    plain = ("--optim=sgd", "--optim_conf=lr=0.1", "--grad_clip=1000", "--accum_grad=1", *NO_DROPOUT)
    finish(start_ranks(options("ddp", *plain, "--num_iters_per_epoch=8", "--max_epoch=1"), tmp_path / "meeting"))

    model = build(options, *NO_DROPOUT).train()
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
    rows = [TaskRows(corpora / name, TaggedTokenizer(tokens), TASKS, 0) for name in CORPORA]
    lacking = set()
    for batches in zip(
        *(MixingIterFactory(rows, 1, 0, [1, 1, 1], 8, rank, 2).build_iter(1) for rank in range(2)), strict=True
    ):
        results = [model(**batch) for _, batch in batches]
        lacking |= {task for task in TASKS if sum(stats[f"loss_{task}"].isnan() for _, stats, _ in results) == 1}
        (sum(loss for loss, _, _ in results) / 2).backward()
        optimizer.step()
        optimizer.zero_grad()
    assert lacking == set(TASKS)
    torch.testing.assert_close(torch.load(tmp_path / "ddp/1epoch.pth"), model.state_dict(), atol=1e-4, rtol=0)
    logged = torch.load(tmp_path / "ddp/checkpoint.pth")["reporter"]["stats"][1]["train"]
    assert all(0 < logged[f"loss_{task}"] < math.inf for task in TASKS)


def test_two_processes_that_are_killed_resume_to_the_same_weights(options, tmp_path):
    finish(start_ranks(options("unbroken", "--max_epoch=12"), tmp_path / "first"))
    ranks = start_ranks(options("killed", "--max_epoch=12"), tmp_path / "second")
    while not (tmp_path / "killed/checkpoint.pth").exists() and ranks[0].poll() is None:
        time.sleep(0.01)
    for rank in ranks:
        rank.kill()
    assert [rank.wait() for rank in ranks] == [-signal.SIGKILL] * 2
    (tmp_path / "killed/.partial123.checkpoint.pth").write_bytes(b"half")
    finish(start_ranks(options("killed", "--max_epoch=12"), tmp_path / "third"))
    torch.testing.assert_close(weights_in(tmp_path / "killed"), weights_in(tmp_path / "unbroken"), atol=0, rtol=0)
    assert not list((tmp_path / "killed").glob(".partial*"))


def test_each_stage_starts_from_the_one_before_and_the_last_moves_no_base_weight(
    options, corpora, tmp_path, monkeypatch
):
    main(options("one"))
    main(
        options("two", "--training_stage=2", f"--base_model={tmp_path}/one/base", "--optim_conf=lr=0.0", config="later")
    )
    torch.testing.assert_close(weights_in(tmp_path / "two"), weights_in(tmp_path / "one"), atol=0, rtol=0)

    models, build_model = [], ReinaTask.build_model
    monkeypatch.setattr(ReinaTask, "build_model", lambda args: models.append(build_model(args)) or models[-1])
    config = yaml.safe_load((tmp_path / "later.yaml").read_text())
    del config["train_data_path_and_name_and_type"][1:]
    (tmp_path / "policy.yaml").write_text(yaml.safe_dump(config | {"optim_conf": {"lr": 0.1, "weight_decay": 0.5}}))
    main(options("three", f"--base_model={tmp_path}/two/base", "--policy_network_conf=width=8", config="policy"))
    (model,) = models
    frozen = load_file(tmp_path / "two/base/model.safetensors")
    torch.testing.assert_close(model.base.state_dict(prefix="model."), frozen, atol=0, rtol=0)
    assert (load_file(tmp_path / "three/policy.safetensors")["input_norm.weight"] != 1).all()

    # The base has dropout, which would make two passes differ.
    batch = collate([LabelledClips(corpora / "translated", model.base.tokenizer).sample(0, np.random.default_rng(0))])
    model.train().network.eval()
    assert model(**batch[1])[0] == model(**batch[1])[0]


def test_whispers_stage_2_trains_the_decoders_layers_and_gives_a_whisper(micro_whisper, corpora, tmp_path):
    from transformers import WhisperForConditionalGeneration

    main(
        [
            *(f"--config={CONF}/train_truncated_whisper.yaml", "--training_stage=2", f"--base_model={micro_whisper}"),
            *(f"--{mode}_data_path_and_name_and_type={corpora}/translated,a,clips" for mode in ("train", "valid")),
            *(f"--output_dir={tmp_path}", "--max_epoch=1", "--num_iters_per_epoch=2", "--batch_size=2"),
        ]
    )
    before, after = (
        WhisperForConditionalGeneration.from_pretrained(f).state_dict() for f in (micro_whisper, tmp_path / "base")
    )
    moved = {name for name in before if not torch.equal(before[name], after[name])}
    assert moved == {name for name in before if name.startswith("model.decoder.layer")}


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        (["--text_encoder=none", "--tasks", "mt"], "mt needs a text_encoder"),
        (["--tasks", "st"], "transcribed: hardly any row has what st needs"),
        (["--tokens="], "needs training stage 1 and a tokenizer"),
        (["--training_stage=3"], "takes no --tokens"),
        (["--freeze_param=encoder"], "names no weight"),
        (["--cut_share=80"], "cut_share must be from 0 to 1"),
        (["--decoder_conf=heads=3"], "heads must divide width"),
        (["--optim_conf=lr=1.0e+30"], "finite gradient"),
    ],
)
def test_mistakes_are_named(options, changes, cause):
    with pytest.raises(SystemExit, match=cause):
        main(options("bad", *changes))


def test_weights_of_another_model_stop_the_run(options, tmp_path):
    main(options("small", "--max_epoch=1"))
    with pytest.raises(SystemExit, match=r"init_param .* does not fit .* base\.decoder\.layers\.2"):
        main(options("large", "--decoder_conf=layers=3", f"--init_param={tmp_path}/small/1epoch.pth"))
    with pytest.raises(SystemExit, match=r"checkpoint\.pth does not fit"):
        main(options("small", "--decoder_conf=layers=3"))
