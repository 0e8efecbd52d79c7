import subprocess
import sys
from functools import partial

import numpy as np
import pytest
import torch
import yaml
from conftest import TINY

from espnet2_reina.bin.reina_train import main
from espnet2_reina.data.dump import ClipShard, dump_audio
from espnet2_reina.data.truncation import chunk_cuts, random_cuts
from espnet2_reina.models.losses import DivergenceLoss, ReinaLoss
from espnet2_reina.models.mlp_policy import MlpPolicy
from espnet2_reina.models.passes import PassShard, cut_passes, make_example, stream_passes
from espnet2_reina.models.replay_loss import ReplayLoss
from espnet2_reina.tasks import trainer
from espnet2_reina.tasks.iterator import MixingIterFactory
from espnet2_reina.tasks.policy_model import PolicyModel
from espnet2_reina.tasks.samples import CachedPasses, LabelledClips, collate


@pytest.fixture(scope="module")
def corpus(tmp_path_factory, tiny, clips):
    """One folder with both types of training data."""
    folder = tmp_path_factory.mktemp("corpus")
    ClipShard.write(folder, dump_audio(folder / "audio.ark", ((clip, clip.read()) for clip in clips)))
    cuts = partial(random_cuts, n_cuts=3, rng=np.random.default_rng(0))
    PassShard.write(folder, stream_passes(tiny.base, clips, cuts, ""))
    return folder


@pytest.fixture
def train(corpus, tmp_path):
    config = {
        "base_model": TINY,
        "policy_network_conf": {"width": 16},
        "batch_size": 4,
        "num_iters_per_epoch": 2,
        "max_epoch": 3,
        "num_workers": 0,
        "use_matplotlib": False,
        "resume": True,
    }
    (tmp_path / "train.yaml").write_text(yaml.safe_dump(config))

    def run(name, *more):
        data = [f"--train_data_path_and_name_and_type={corpus},{kind},{kind}" for kind in ("passes", "clips")]
        data.append(f"--valid_data_path_and_name_and_type={corpus},dev,passes")
        main([f"--config={tmp_path / 'train.yaml'}", f"--output_dir={tmp_path / name}", *data, *more])
        return torch.load(tmp_path / name / "valid.loss.ave.pth")

    return run


def test_the_gain_is_what_the_rest_of_the_audio_adds(tiny, clips):
    example = make_example(tiny.base.tokenizer, clips[0], lambda n_samples: [8000, n_samples])
    early, whole = cut_passes(tiny.base, [example])
    (alone,) = tiny.base.force([example.waveform[:8000]], [example.prompt], [example.label])
    assert not whole.gain.any()
    assert early.gain.sum() > 0
    torch.testing.assert_close(early.gain, whole.log_prob - alone.log_prob, atol=1e-3, rtol=0)


@pytest.mark.parametrize("loss", [ReinaLoss(), DivergenceLoss()])
def test_cached_and_on_the_fly_samples_give_the_same_loss(tiny_with_policy, corpus, tmp_path, loss):
    base = tiny_with_policy.base
    model = PolicyModel(base, tiny_with_policy.networks["reina"], loss).eval()
    cuts = [np.random.default_rng(0), np.random.default_rng(0)]
    PassShard.write(tmp_path, stream_passes(base, ClipShard(corpus), partial(random_cuts, n_cuts=1, rng=cuts[0]), ""))
    cached = [CachedPasses(tmp_path).sample(index, None) for index in range(4)]
    fresh = [LabelledClips(corpus, base.tokenizer).sample(index, cuts[1]) for index in range(4)]
    losses = [model(**collate(samples)[1])[0].item() for samples in (cached, fresh, cached[:2] + fresh[2:])]
    assert losses[1:] == pytest.approx([losses[0]] * 2, abs=1e-3)


def test_the_replay_loss_gets_whole_clips_from_a_cache_or_on_the_fly(tiny, corpus, tmp_path):
    torch.manual_seed(0)
    model = PolicyModel(tiny.base, MlpPolicy(tiny.base.decoder.n_heads), ReplayLoss()).eval()
    PassShard.write(tmp_path, stream_passes(tiny.base, list(ClipShard(corpus))[:2], partial(chunk_cuts, chunk=1), ""))
    corpora = [CachedPasses(tmp_path, whole_clips=True), LabelledClips(corpus, tiny.base.tokenizer, chunk=1)]
    assert len(corpora[0]) == 2
    cached, fresh = (model(**collate([own.sample(n, None) for n in range(2)])[1])[0].item() for own in corpora)
    assert cached == pytest.approx(fresh, abs=1e-2)


def test_the_base_stays_frozen_and_out_of_checkpoints(tiny, corpus):
    from espnet2_reina.models.policy_network import TransformerPolicy

    model = PolicyModel(tiny.base, TransformerPolicy(384, width=16), ReinaLoss()).train()
    samples = [LabelledClips(corpus, tiny.base.tokenizer).sample(0, np.random.default_rng(0))]
    model(**collate(samples)[1])[0].backward()
    assert model.network.training
    assert not any(module.training for module in model.base.modules())
    with_gradient = {name for name, weight in model.named_parameters() if weight.grad is not None}
    assert with_gradient == set(model.state_dict()) == {f"network.{name}" for name in model.network.state_dict()}
    with pytest.raises(RuntimeError, match=r"Missing key.*network\."):
        model.load_state_dict({})


def test_batches_depend_on_the_seed_the_epoch_and_the_rank_alone(tiny, corpus):
    def names(epoch, seed=0, rank=0, others=(), **more):
        corpora = [CachedPasses(corpus), *others]
        factory = MixingIterFactory(corpora, 3, seed, [1] * len(corpora), 2, rank, world_size=2, **more)
        return [name for batch_names, _ in factory.build_iter(epoch) for name in batch_names]

    mixed = [LabelledClips(corpus, tiny.base.tokenizer)]
    assert names(1, others=mixed) == names(1, others=mixed, num_workers=1)
    assert names(2) != names(1) != names(1, seed=1)
    assert len({*names(1), *names(1, rank=1)}) == 12


def test_a_run_killed_during_a_save_resumes_to_the_same_weights(train, monkeypatch):
    unbroken = train("unbroken")

    for victim in ("checkpoint.pth", "2epoch.pth"):

        def dying_save(state, path, victim=victim):
            if path.name.endswith(victim) and path.with_name("1epoch.pth").exists():
                path.write_bytes(b"half")
                raise SystemExit
            torch.serialization.save(state, path)

        with monkeypatch.context() as patched, pytest.raises(SystemExit):
            patched.setattr(trainer, "_torch_save", dying_save)
            train("killed")
    torch.testing.assert_close(train("killed"), unbroken, atol=0, rtol=0)


@pytest.mark.parametrize(
    ("option", "cause"),
    [
        ("--policy_network_conf=width=wide", "width"),
        ("--mixing_ratios=other=1", "mixing_ratios"),
        ("--iterator_type=sequence", "iterator_type"),
    ],
)
def test_bad_training_options_are_named(train, option, cause):
    with pytest.raises(SystemExit, match=cause):
        train("bad", option)


def test_print_config_shows_the_components_as_espnet_does():
    command = [sys.executable, "-m", "espnet2_reina.bin.reina_train", "--print_config"]
    printed = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    config = yaml.safe_load(printed)
    assert config["policy_loss_conf"] == {"monotonicity_weight": 1.0, "slack": 0.5, "l2_weight": 0.05} | {
        "reachable_only": False,
        "alignment_weight": 0.0,
        "alignment_seconds": 0.25,
    }
    assert config["encoder_conf"]["padding"] == "condensed"
