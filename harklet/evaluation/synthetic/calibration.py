"""The estimate of real speakers' results from those of synthetic voices. benchmarks/synthetic_voices.py fits it."""

from functools import cache
from importlib import resources

import msgspec

FILE_NAME = "calibration.json"


class VoiceCalibration(msgspec.Struct, frozen=True):
    """A line from the fraction right with one engine's voices to that with real speakers, and its measured quality.

    `rank_correlation` is Spearman's, and `mean_error` the mean absolute error of the estimate, as a fraction. Both are
    over `command_count` English commands, on recordings that the line was not fitted on.
    """

    slope: float
    intercept: float
    rank_correlation: float
    mean_error: float
    command_count: int

    def estimate_real_rate(self, synthetic_rate: float) -> float:
        """Return the expected fraction right with real speakers, from the `synthetic_rate`."""
        return min(1, max(0, self.intercept + self.slope * synthetic_rate))


def format_caveat(engine_name: str, synthetic_rate: float) -> str:
    """Return the text to print beside `synthetic_rate`, the fraction right with the voices of `engine_name`."""
    if not (calibration := load_calibrations().get(engine_name)):
        return f"Synthetic voices are not people. How well those of {engine_name} predict real ones was not measured."
    return (
        f"Synthetic voices are not people: expect about {calibration.estimate_real_rate(synthetic_rate):.0%} right "
        f"from real speakers. On {calibration.command_count} English commands, that estimate was off by "
        f"{100 * calibration.mean_error:.0f} points on average, and the rank correlation was "
        f"{calibration.rank_correlation:.2f}."
    )


@cache
def load_calibrations() -> dict[str, VoiceCalibration]:
    """Return the bundled calibration of each text-to-speech engine, by its name."""
    content = (resources.files("harklet.evaluation.synthetic") / FILE_NAME).read_bytes()
    return msgspec.json.decode(content, type=dict[str, VoiceCalibration])
