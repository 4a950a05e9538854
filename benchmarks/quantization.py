"""Measures the accuracy that quantization loses, and rewrites that table of docs/accuracy.md.

HARKLET_SPEECH=... python benchmarks/quantization.py [default|classic]

It compares the generated C with the float reference on the same weights before rounding. The trainer doesn't return
those weights, so they are captured by patching it.
"""

import argparse
from dataclasses import replace
from unittest.mock import patch

import numpy as np
from doc_tables import parse_parts, update_row
from metrics import count_correct_with_reference, load_splits, measure_closed_set_accuracy

from harklet import Dataset, Model, TrainingOptions, train_model
from harklet_core.affine import Affine
from harklet_core.head import SCORE_UNIT, SQUARE_SHIFT, Head
from harklet_simulator.reference import floating
from harklet_trainer.hmm.quantize import quantize_gmms
from harklet_trainer.recipes.commands import CommandRecipe


class FloatAffine(Affine):
    """An affine transform with unvalidated float weights, which only the float reference can run."""

    def __init__(self, weights: np.ndarray, biases: np.ndarray) -> None:
        vars(self).update(weights=weights, biases=biases, shifts=np.zeros(len(biases), np.int64))


def train_default_preset(train: Dataset) -> tuple[Model, Model]:
    """Return a model of the default preset trained on `train`, and the same model with float weights."""
    with patch.object(CommandRecipe, "_build_model", autospec=True, side_effect=CommandRecipe._build_model) as spy:
        model = train_model(train, TrainingOptions(effort=0.2))
    with (
        patch.object(Affine, "from_floats", FloatAffine),
        patch("harklet_core.encoder.validate_array"),  # The temporal filters get float weights too.
    ):
        return model, replace(CommandRecipe._build_model(*spy.call_args.args), decision=model.decision)


def train_classic_preset(train: Dataset) -> tuple[Model, Model]:
    """Return a model of the classic preset trained on `train`, and the same model with float GMMs."""
    with patch("harklet_trainer.recipes.likelihood.quantize_gmms", wraps=quantize_gmms) as spy:
        model = train_model(train, TrainingOptions(preset="classic"))
    (gmms,) = spy.call_args.args
    constants, linear, quadratic = (SCORE_UNIT * terms for terms in gmms.compute_natural_parameters())
    head = Head(gmms.sizes, FloatAffine(linear, constants), FloatAffine(quadratic * 2**SQUARE_SHIFT, 0 * constants))
    return model, replace(model, head=head)


if __name__ == "__main__":
    trainers = {"default": train_default_preset, "classic": train_classic_preset}
    presets = parse_parts(argparse.ArgumentParser(description=__doc__), trainers).parts
    train, test = load_splits("commands")
    for preset in presets:
        quantized_model, float_model = trainers[preset](train)
        float_accuracy = count_correct_with_reference(float_model, test.clips, floating) / len(test.clips)
        cells = [f"{float_accuracy:.1%}", f"{measure_closed_set_accuracy(quantized_model, test):.1%}"]
        update_row("accuracy.md", "Closed-set accuracy", f"`{preset}`", cells)
