"""The bundled pretrained encoders, and their file format. `python -m harklet.trainer.pretraining` trains new ones.

An encoder is the network from MFCC frames to the features that the GMMs score. A phone model predicts the mean of those
features for any context-dependent phone state.
"""

from dataclasses import dataclass, replace
from functools import cache, cached_property

import numpy as np

from harklet_core.arrays import Floats, Ints
from harklet_core.encoder import Encoder
from harklet_core.schema import StoredEncoder, decode_json, encode_json
from harklet_trainer.archive import decode_archive, encode_archive, read_asset
from harklet_trainer.encoder.phone_model import PhoneModel
from harklet_trainer.text.phones import ANY_LANGUAGE
from harklet_trainer.text.voices import get_base_language


@dataclass(frozen=True, eq=False)
class PretrainedEncoder:
    """An encoder, with models and statistics of its features. Those are for features scaled to a length of 1."""

    encoder: Encoder
    phone_model: PhoneModel
    languages: tuple[str, ...]
    """The code of each language of the pretraining corpus. Its index is the language ID."""
    background: Floats
    """The background GMM of all audio, as the rows of a LinearHead: each Gaussian's weights, then its bias."""
    within_covariance: Floats
    """The covariance of the features within one phone state."""
    feature_samples: Floats
    """Feature vectors drawn at random from augmented speech."""
    frequent_states: Ints
    """The distinct state labels among a random sample of the same speech."""

    @cached_property
    def frequent_state_means(self) -> Floats:
        """The phone model's mean for each of the `frequent_states`."""
        return self.phone_model.predict_means(self.frequent_states)

    def with_sample_rate(self, rate: int) -> PretrainedEncoder:
        """Return a copy whose front end samples at `rate` Hz. The same weights serve 8 and 16 kHz."""
        return replace(self, encoder=replace(self.encoder, front_end=replace(self.encoder.front_end, sample_rate=rate)))

    def get_language_id(self, code: str) -> int:
        """Return the ID of the language `code`, such as "en-us", or ANY_LANGUAGE if pretraining didn't include it."""
        code = get_base_language(code)
        return self.languages.index(code) if code in self.languages else ANY_LANGUAGE

    def to_bytes(self) -> bytes:
        """Return the contents of an asset encoder-SIZE.npz."""
        exact_arrays = {
            "encoder": np.frombuffer(encode_json((self.encoder, self.languages)), np.uint8),
            "background": self.background,
            "within": self.within_covariance,
            "usual_states": self.frequent_states.view(np.uint8),
        }
        return encode_archive(exact_arrays, self.phone_model.to_arrays() | {"samples": self.feature_samples})

    @classmethod
    def from_bytes(cls, content: bytes) -> PretrainedEncoder:
        """Return the encoder in `content`, which `to_bytes` made."""
        arrays = decode_archive(content)
        encoder, languages = decode_json(arrays["encoder"].tobytes(), tuple[StoredEncoder, tuple[str, ...]])
        return cls(
            encoder,
            PhoneModel.from_arrays(arrays),
            languages,
            background=arrays["background"],
            within_covariance=arrays["within"],
            feature_samples=arrays["samples"],
            frequent_states=arrays["usual_states"].view(np.int64),
        )


@cache
def load_pretrained(size: str, rate: int) -> PretrainedEncoder:
    """Return the bundled encoder of `size`, such as "small", for audio at `rate` Hz."""
    return PretrainedEncoder.from_bytes(read_asset(f"encoder-{size}.npz")).with_sample_rate(rate)
