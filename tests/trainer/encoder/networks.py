"""Tiny encoders with random weights."""

import numpy as np

from harklet_core.affine import Affine
from harklet_core.encoder import Encoder, Layer
from harklet_core.frontend import FrontEnd
from harklet_trainer.encoder.network import EncoderArchitecture

FRONT_END = FrontEnd(cepstra=4)
STEP_OFFSETS = np.array([*range(8), *range(3)])
"""The index of each encoder step (two frames) within its example, for a batch of two examples.

The second example is shorter than the encoder's receptive field.
"""


def build_depthwise_encoder(frames, rng):
    return EncoderArchitecture(8, 2, 4, taps=3).initialize_encoder(FRONT_END, frames, rng)


def build_dense_encoder(frames, rng):
    layer_shapes = [(7, 3 * FRONT_END.feature_count, 3, True), (6, 14, 2, True), (4, 12, 2, False)]
    layers = [
        Layer(Affine.from_floats(rng.normal(0, 0.4, (outputs, inputs)), np.zeros(outputs)), taps, has_relu)
        for outputs, inputs, taps, has_relu in layer_shapes
    ]
    return Encoder(FRONT_END, tuple(layers), stride=2)
