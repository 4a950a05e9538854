"""The settings of the MFCC front end, and the constants derived from them."""

import math
from dataclasses import dataclass
from typing import Literal

from harklet_core.errors import require, require_range
from harklet_core.microphones import MicrophoneArray

SAMPLE_RATES = (8000, 16000)
Normalization = Literal["level", "mean", "mean_variance"]

BAND_RANGE_LOG2 = 17
"""The power of each mel band is clamped to at most 2**17 (51 dB) below that of its frame's strongest band."""
BAND_FLOOR_LOG2 = -30
"""log2 of the minimum power of a mel band, where full scale is 1."""


def db_to_log2_q8(decibels: float) -> int:
    """Return a power ratio of `decibels` as log2 in Q8, the unit of levels in the C."""
    return round(256 * decibels / (10 * math.log10(2)))


@dataclass(frozen=True)
class FrontEnd:
    """The settings that turn audio into one vector of mel-frequency cepstral coefficients (MFCCs) per frame."""

    sample_rate: int = 16000
    frame_ms: int = 30
    hop_ms: int = 20
    mels: int = 28
    """The number of mel bands."""
    cepstra: int = 15
    """The number of cepstral coefficients, including c0."""
    low_hz: int = 80
    """The lower edge of the mel filter bank."""
    preemphasis_q5: int = 31
    """The pre-emphasis coefficient, times 32."""
    suppress_noise: bool = True
    """Applies spectral subtraction to the mel bands."""
    normalization: Normalization = "level"
    """With "level", each frame's c0 is relative to the recent peak, and the delta of c0 is appended. "mean" and
    "mean_variance" buffer the speech segment, and normalize every feature over it."""
    lead_in: bool = False
    """Delays the frames by one, so that each speech segment begins with a frame of background noise."""
    split_band: bool = False
    """Computes the cepstra from the lower 4 kHz only, which halves the FFT, and appends the level above 4 kHz. A fixed
    filter replaces pre-emphasis. The features then have the same layout and scale at both sample rates."""
    peak_decay_db: int = 10
    """The decay of the peak of "level" normalization, in dB per second."""
    array: MicrophoneArray | None = None
    """The device's two microphones, if any. Neither the model file nor the encoder hash includes them."""

    def __post_init__(self) -> None:
        require(self.sample_rate in SAMPLE_RATES, f"the sample rate must be 8000 or 16000, got {self.sample_rate}")
        require_range("frame_ms", self.frame_ms, 10, 32)
        require(
            self.hop_ms in range(6, self.frame_ms - 1, 2),
            f"hop_ms must be even, and 6 to {self.frame_ms - 2} with frame_ms={self.frame_ms}, got {self.hop_ms}",
        )
        require_range("mels", self.mels, 10, 64)
        require_range(f"cepstra with mels={self.mels}", self.cepstra, 2, min(self.mels, 32))
        require_range("low_hz", self.low_hz, 0, 1000)
        require_range("preemphasis_q5", self.preemphasis_q5, 0, 32)
        require(
            not self.lead_in or self.normalization == "level",
            f"lead_in requires normalization='level', got {self.normalization!r}",
        )
        require(
            not self.split_band or (self.frame_ms, self.normalization) == (30, "level"),
            f"split_band requires frame_ms=30 and normalization='level', "
            f"got {self.frame_ms} and {self.normalization!r}",
        )
        require_range("peak_decay_db", self.peak_decay_db, 0, 100)

    @property
    def microphone_count(self) -> int:
        """The number of input channels."""
        return 2 if self.array else 1

    @property
    def frame_length(self) -> int:
        """The number of samples in a frame."""
        return self.sample_rate * self.frame_ms // 1000

    @property
    def hop_length(self) -> int:
        """The number of samples from one frame to the next."""
        return self.sample_rate * self.hop_ms // 1000

    @property
    def fft_rate(self) -> int:
        """The sample rate of the FFT's input, in Hz."""
        return 8000 if self.split_band else self.sample_rate

    @property
    def window_length(self) -> int:
        """The number of windowed samples. With `split_band`, the frame's first samples only fill the filter."""
        return 232 if self.split_band else self.frame_length

    @property
    def fft_size(self) -> int:
        """The smallest power of two that is at least `window_length`."""
        return 1 << (self.window_length - 1).bit_length()

    @property
    def bin_count(self) -> int:
        """The number of FFT bins below the Nyquist frequency."""
        return self.fft_size // 2

    @property
    def has_upper_band(self) -> bool:
        """Whether the audio extends above the band that the FFT covers."""
        return self.fft_rate < self.sample_rate

    @property
    def high_hz(self) -> int:
        """The upper edge of the mel filter bank, below the roll-off of resamplers and anti-aliasing filters."""
        return 3900 if self.split_band else self.sample_rate * 15 // 32

    @property
    def feature_count(self) -> int:
        """The number of values per frame: the cepstra, and any upper-band level and delta of c0."""
        return self.cepstra + self.split_band + (self.normalization == "level")

    @property
    def trackers(self) -> TrackerConstants:
        """The constants of the stages that track the signal over time, scaled to `hop_ms`."""
        hop_seconds = self.hop_ms / 1000
        c0_per_db = 32 * math.sqrt(self.mels) * math.log(10) / 10
        # The VAD's levels are log magnitudes and not log powers, so its decibel values are halved.
        min_level_q8 = round(256 * math.log2(self.hop_ms * 16))
        return TrackerConstants(
            block_length=self.sample_rate // 2000,
            min_level_q8=min_level_q8,
            start_level_q8=min_level_q8 + db_to_log2_q8(15) // 2,
            min_margin_q8=db_to_log2_q8(1.5) // 2,
            max_margin_q8=db_to_log2_q8(9) // 2,
            echo_range_q8=db_to_log2_q8(28) // 2,
            floor_rise_q8=max(1, db_to_log2_q8(6 * hop_seconds) // 2),
            floor_change_q8=db_to_log2_q8(12) // 2,
            onset_rise_q8=3 * db_to_log2_q8(4) // 2,
            word_frames=1000 // self.hop_ms,
            noisy_level_q8=min_level_q8 + db_to_log2_q8(32) // 2,
            noise_timeout_frames=2000 // self.hop_ms,
            hangover_at_start=600 // self.hop_ms,
            noise_start_q8=db_to_log2_q8(6),
            noise_rise_q8=db_to_log2_q8(8 * hop_seconds),
            peak_decay_q5=round(c0_per_db * self.peak_decay_db * hop_seconds),
            onset_q5=round(c0_per_db * 20),
            level_range_q5=round(c0_per_db * 40),
            trim_range_q5=round(c0_per_db * 25),
        )


@dataclass(frozen=True)
class TrackerConstants:
    """The constants of the voice activity detector (VAD), the noise estimate and level normalization.

    Q8 values are log2 levels, Q5 values are in units of c0, and rates are per frame. No script fits them. Changing one
    changes the results of stored models. A skipped frame has its features interpolated instead of computed.
    """

    block_length: int
    """The number of samples in 0.5 ms, the shortest block that the VAD sums."""
    min_level_q8: int
    """The minimum level of a VAD band, which is that of white noise of 2.5 LSB."""
    start_level_q8: int
    """The first frame after a reset gets a hangover if it is above this level."""
    min_margin_q8: int
    max_margin_q8: int
    """The limits of the margin above its noise floor at which a band is active."""
    echo_range_q8: int
    """A level this far below the peak of the speech is reverberation."""
    floor_rise_q8: int
    """The maximum increase of a band's noise floor, and the decay of its peak."""
    floor_change_q8: int
    """A larger change in the sum of the three noise floors invalidates the noise estimate."""
    onset_rise_q8: int
    """A larger increase in the sum of the three levels is an onset, whose frame is never skipped."""
    word_frames: int
    """No frame is skipped during this many frames from the first activity of a speech segment."""
    noisy_level_q8: int
    """The level of white noise at -50 dBFS. A noise floor above it counts as noisy."""
    noise_timeout_frames: int
    """The beamformer treats activity that lasts longer as noise."""
    hangover_at_start: int
    """The maximum hangover of the first frame after a reset, in frames."""
    noise_start_q8: int
    """The noise estimate of a mel band starts this far below the first frame."""
    noise_rise_q8: int
    """The maximum increase of the noise estimate."""
    peak_decay_q5: int
    """The decay of the peak of c0."""
    onset_q5: int
    """The c0 of a synthetic lead-in frame is this far below that of the first speech frame."""
    level_range_q5: int
    """The limit of the normalized c0 below the peak, and of the delta of c0."""
    trim_range_q5: int
    """With mean normalization, steps this far below the peak of c0 are trimmed from both ends of a segment."""
