"""The geometry of a two-microphone array, and the constants of its beamformer."""

from dataclasses import dataclass

from harklet_core.errors import require

BEAMFORMERS = ("mvdr", "delay-and-sum")
MIN_SPACING_MM, MAX_SPACING_MM = 20, 100
SPEED_OF_SOUND_MM_PER_SECOND = 343_000
DIRECTIONS_PER_SIDE = 8
"""A direction is an integer within plus or minus this value, proportional to the sine of the angle of arrival."""
COVARIANCE_STRIDE = 4
"""The noise covariance is updated on every fourth noise frame."""
LOADING_SHIFT = 9
"""Diagonal loading: MVDR adds 2**-9 of the noise power to the diagonal of the covariance."""
CANCELLER_TAPS, STEP_SHIFT, MIN_CANCELLER_ENERGY = 3, 3, 512
"""The length, the step size (2**-3) and the energy floor of the sidelobe canceller's adaptive filter, which runs on
the lower half of the FFT bins. The firmware's frontend/beamformer.c implements it."""


@dataclass(frozen=True)
class MicrophoneArray:
    """Two identical microphones whose ports are `spacing_mm` apart, and the `beamformer` that combines them.

    Raises HarkletError unless the spacing is 20 to 100 mm and the beamformer is "mvdr" or "delay-and-sum".
    """

    spacing_mm: float
    beamformer: str = BEAMFORMERS[0]

    def __post_init__(self) -> None:
        require(
            MIN_SPACING_MM <= self.spacing_mm <= MAX_SPACING_MM,
            f"the microphone spacing must be {MIN_SPACING_MM} to {MAX_SPACING_MM} mm, got {self.spacing_mm:g}",
        )
        require(
            self.beamformer in BEAMFORMERS,
            f"the beamformer must be {' or '.join(BEAMFORMERS)}, got {self.beamformer!r}",
        )
        object.__setattr__(self, "spacing_mm", float(self.spacing_mm))  # 50 and 50.0 must give the same hash.

    @property
    def is_mvdr(self) -> bool:
        """Whether the beamformer is the adaptive one: minimum variance distortionless response."""
        return self.beamformer == "mvdr"

    @property
    def seconds_apart(self) -> float:
        """The maximum time difference of arrival, which a source on the axis of the array has."""
        return self.spacing_mm / SPEED_OF_SOUND_MM_PER_SECOND
