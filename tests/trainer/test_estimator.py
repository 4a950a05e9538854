"""`WordClassifier` as a scikit-learn estimator."""

import pickle

import numpy as np
import pytest
from sklearn.base import clone, is_classifier
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GroupKFold, cross_val_score

from harklet import HarkletError, WordClassifier, load_dataset


@pytest.fixture(scope="module")
def clips(example):
    return load_dataset(example / "train").clips


def test_the_classifier_works_in_cross_val_score(clips):
    paths, words, speakers = zip(*((clip.path, clip.text, clip.speaker) for clip in clips), strict=True)
    classifier = WordClassifier(preset="hmm", effort=0.1)
    scores = cross_val_score(classifier, paths, words, groups=speakers, cv=GroupKFold(2), params={"speakers": speakers})
    assert scores.mean() > 0.85


def test_the_classifier_accepts_arrays_and_integer_labels_and_can_be_pickled(clips):
    labels = [10 if clip.text == "stop" else 9 for clip in clips]
    indices = [index for index, clip in enumerate(clips) if clip.text in ("stop", "faster")]
    fitted = WordClassifier(preset="hmm", effort=0.1).fit(
        [clips[index].samples for index in indices], np.take(labels, indices)
    )
    unpickled = pickle.loads(pickle.dumps(fitted))
    assert unpickled.predict([clips[0].samples / 32768, clips[-1].path, np.zeros(99)]).tolist() == [9, 10, 9]
    with pytest.raises(HarkletError, match="floats from -1 to 1"):
        unpickled.predict([clips[0].samples.astype(float)])


def test_the_classifier_follows_the_estimator_conventions():
    classifier = clone(WordClassifier().set_params(states=3, size="mini"))
    assert is_classifier(classifier) and classifier.get_params().items() >= {"states": 3, "size": "mini"}.items()
    with pytest.raises(NotFittedError):
        classifier.predict([np.zeros(99)])
    with pytest.raises(ValueError, match="inconsistent"):
        classifier.fit([np.zeros(99)], ["a", "b"])


def test_the_size_parameter_selects_the_encoder(clips):
    fitted = WordClassifier(size="micro", effort=0.01).fit(
        *zip(*((clip.samples, clip.text) for clip in clips[::5]), strict=True)
    )
    assert fitted.model_.notes["encoder"]["size"] == "micro"
