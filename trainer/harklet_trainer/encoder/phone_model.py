"""The phone model: a small network that predicts the Gaussian mean of any context-dependent phone state.

It replaces a state-tying decision tree. Similar contexts have parameters in common, so unseen contexts get a mean too.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import accumulate
from typing import Any

import numpy as np
from numpy.random import Generator

from harklet_core.arrays import Floats, Ints
from harklet_trainer.jit import jit_compile
from harklet_trainer.text.phones import ANY_LANGUAGE, UNKNOWN_PHONE, unpack_detail

PRECISION = 16
"""The inverse variance of every Gaussian. Features and means have a length of 1, so a state's score in nats is
PRECISION times their cosine similarity. The encoders were pretrained with this value."""
EMBEDDING_GROUP_SIZES = (*[2 * (UNKNOWN_PHONE + 1)] * 5, 8, 4, 4, ANY_LANGUAGE + 1)
"""The number of embeddings for each field of a state label: each of the five phones, paired with the state's half of
the center phone, then the modifier, the stress, the position in the word, and the language."""


@dataclass(frozen=True, eq=False)
class PhoneModel:
    """Each field of a state label selects a row of `embeddings`. The mean is the ReLU of their sum times `output`."""

    embeddings: Floats
    output: Floats

    @classmethod
    def from_random_weights(cls, hidden_units: int, feature_count: int, rng: Generator) -> PhoneModel:
        """Return an untrained model, with embeddings of `hidden_units` values and means of `feature_count`."""
        deviations = np.repeat([0.2, 0.2, 0.6, *[0.2] * 6], EMBEDDING_GROUP_SIZES)  # The center phone matters most.
        embeddings = rng.normal(0, deviations[:, None], (len(deviations), hidden_units))
        output = rng.normal(0, hidden_units**-0.5, (hidden_units, feature_count))
        return cls(embeddings.astype(np.float32), output.astype(np.float32))

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Floats]) -> PhoneModel:
        """Return the model that is stored among the `arrays` of an asset."""
        return cls(arrays["embeddings"], arrays["output"])

    def to_arrays(self) -> dict[str, Floats]:
        """Return the weights under the keys with which an asset stores them."""
        return {"embeddings": self.embeddings, "output": self.output}

    def predict_means(self, labels: Ints) -> Floats:
        """Return the unit-length mean of each of the state `labels`, as `phones.build_state_labels` makes them."""
        outputs = _sum_embeddings(self.embeddings, get_embedding_rows(labels)) @ self.output
        means: Floats = outputs / (np.sqrt(np.einsum("ij,ij->i", outputs, outputs))[:, None] + np.float32(1e-6))
        return means


def list_embedding_rows(contexts: Any) -> list[Any]:
    """Return, for each of the nine fields of a state label, the index of the embedding that it selects.

    `contexts` is a NumPy or JAX array whose last axis has the 8 bytes of a label, in the order of STATE_LABEL_DTYPE.
    """
    *phones, half, detail, language = (contexts[..., index].astype("int32") for index in range(8))
    fields = [*(2 * phone + half for phone in phones), *unpack_detail(detail), language]
    return [
        field + first_row for field, first_row in zip(fields, accumulate([0, *EMBEDDING_GROUP_SIZES]), strict=False)
    ]


def get_embedding_rows(labels: Ints) -> Ints:
    """Return, for each of the state `labels`, a row with the index of each of its nine embeddings."""
    return np.column_stack(list_embedding_rows(np.ascontiguousarray(labels).view(np.uint8).reshape(-1, 8)))


@jit_compile
def _sum_embeddings(embeddings: Floats, rows: Ints) -> Floats:
    """Return, for each row of `rows`, the ReLU of the sum of the `embeddings` that it indexes."""
    hidden = np.zeros((len(rows), embeddings.shape[1]), np.float32)
    for item in range(len(rows)):
        for row in rows[item]:
            for i in range(hidden.shape[1]):
                hidden[item, i] += embeddings[row, i]
        for i in range(hidden.shape[1]):
            hidden[item, i] = max(hidden[item, i], np.float32(0))
    return hidden
