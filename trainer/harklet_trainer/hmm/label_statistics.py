"""The sufficient statistics of feature vectors under a hard alignment."""

import numpy as np
from scipy import sparse

from harklet_core.arrays import Floats, Ints


def accumulate_by_label(features: Floats, labels: Ints, label_count: int) -> tuple[Floats, Floats]:
    """Return for each label below `label_count` the count and the sum of its rows of `features`.

    `labels` has the label of each row.
    """
    row_count = len(labels)
    one_hot = sparse.csr_array(
        (np.ones(row_count, np.float32), (labels, np.arange(row_count))), (label_count, row_count)
    )
    return np.bincount(labels, minlength=label_count).astype(np.float32), one_hot @ features
