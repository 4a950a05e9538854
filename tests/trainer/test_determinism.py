"""Training is reproducible."""

import os
import subprocess
import sys

import pytest

from harklet import TrainingOptions, load_dataset, train_model
from harklet_core.modelfile import compute_hash


@pytest.fixture(scope="module", autouse=True)
def cached_background():
    """Overrides the fixture of that name, so that every random draw is repeated."""


def test_equal_seeds_give_equal_models_and_different_seeds_do_not(example):
    dataset = load_dataset(example / "train")
    hashes = [compute_hash(train_model(dataset, TrainingOptions(effort=0.03, seed=seed))) for seed in (1, 1, 2)]
    assert hashes[0] == hashes[1] != hashes[2]


def test_a_kernel_gives_the_same_bits_when_just_compiled_and_when_loaded_from_the_cache(tmp_path):
    script = """
import numpy as np
from harklet_trainer.hmm.word_loop import _add_posteriors
rng = np.random.default_rng(0)
likelihoods, posteriors = rng.random((20, 169), np.float32), np.zeros((20, 169), np.float32)
arcs, weights = rng.integers(169, size=(2, 400), dtype=np.uint32), rng.random((2, 169), np.float32)
_add_posteriors(likelihoods, np.array([0, 20]), *arcs, *weights, posteriors)
print(len(_add_posteriors.stats.cache_hits), posteriors.tobytes().hex())
"""
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
    first, second = (subprocess.check_output([sys.executable, "-c", script], env=environment).split() for _ in range(2))
    assert (first[0], second[0]) == (b"0", b"1") and first[1] == second[1]
