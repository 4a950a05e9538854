"""The phone model, which predicts the mean feature vector of an HMM state from its label: a phone in context."""

import numpy as np

from harklet_trainer.encoder.phone_model import PhoneModel, get_embedding_rows
from harklet_trainer.text.phones import (
    ANY_LANGUAGE,
    STATE_LABEL_DTYPE,
    UNKNOWN_PHONE,
    build_silence_label,
    build_state_labels,
    parse_ipa,
)

LABELS = np.append(
    build_state_labels([parse_ipa("stop"), parse_ipa(["ai", "t"])], language_id=3), build_silence_label(ANY_LANGUAGE)
)


def test_the_fields_of_a_label_select_disjoint_embeddings_and_means_have_unit_length():
    model = PhoneModel.from_random_weights(32, 8, np.random.default_rng(1))
    # The minimum and the maximum of every field. The third field packs the modifier, the stress and two flags.
    extremes = np.array(
        [([0] * 5, 0, 0, 0), ([UNKNOWN_PHONE] * 5, 1, 6 | 2 << 3 | 3 << 5, ANY_LANGUAGE)], STATE_LABEL_DTYPE
    ).view(np.int64)
    lowest, highest = get_embedding_rows(extremes)
    assert np.all(highest[:-1] < lowest[1:]) and highest[-1] == len(model.embeddings) - 1
    assert np.allclose(np.linalg.norm(model.predict_means(LABELS), axis=1), 1, atol=1e-4)
