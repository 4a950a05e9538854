"""The encoder: a front end and a stack of time-delay layers, which turn samples into one feature vector per step."""

from dataclasses import dataclass, replace

from harklet_core.affine import MAX_INPUTS, MAX_SHIFT, MAX_WEIGHT, Affine
from harklet_core.arrays import Floats, Ints, validate_array
from harklet_core.errors import require, require_range
from harklet_core.frontend import FrontEnd
from harklet_core.microphones import MicrophoneArray

MAX_ACTIVATION = 8191
MAX_FEATURE = 2047
FEATURE_NORM = 1024
"""The Euclidean norm of the feature vectors of an encoder with `unit_length`."""
MAX_UNIT_FEATURES = 256
MAX_LAYERS = 16
FILTER_TAPS = 5
INPUT_BLOCK_SIZE = 8
"""The C processes a layer's inputs in blocks of this size."""


@dataclass(frozen=True, eq=False)
class TemporalFilters:
    """A depthwise convolution over time, with FILTER_TAPS weights for each channel.

    output[c] = max(0, ((weights[c] . the last inputs of channel c) >> shifts[c]) + biases[c])
    """

    weights: Ints
    biases: Ints
    shifts: Ints

    def __post_init__(self) -> None:
        channel_count = self.biases.size
        validate_array(self.weights, (channel_count, FILTER_TAPS), -MAX_WEIGHT, MAX_WEIGHT, "filters.weights")
        validate_array(self.biases, (channel_count,), -32768, 32767, "filters.biases")
        validate_array(self.shifts, (channel_count,), 0, MAX_SHIFT, "filters.shifts")

    def dequantize(self) -> tuple[Floats, Floats]:
        """Return the weights with the shifts applied, and the biases minus 0.5, the mean truncation of the shift."""
        return self.weights * 0.5 ** self.shifts[:, None], self.biases - 0.5


@dataclass(frozen=True, eq=False)
class Layer:
    """An affine transform of the last `taps` input vectors, oldest first, or of the outputs of `filters` over them.

    A `residual` layer adds its newest input vector to the result. `rectify` then applies a ReLU.
    """

    affine: Affine
    taps: int
    rectify: bool
    filters: TemporalFilters | None = None
    residual: bool = False

    def __post_init__(self) -> None:
        input_count, row_count = self.affine.input_count, self.affine.row_count
        require_range("layer.taps", self.taps, 1, 32)
        require_range("layer.affine.row_count", row_count, 1, MAX_INPUTS)
        if self.filters:
            channel_count = len(self.filters.biases)
            require(self.taps == FILTER_TAPS, f"layer.taps must be {FILTER_TAPS} with filters, got {self.taps}")
            require(
                channel_count == input_count and input_count % INPUT_BLOCK_SIZE == 0,
                f"layer.filters must have one channel per input, and a multiple of {INPUT_BLOCK_SIZE}, "
                f"got {channel_count} channels for {input_count} inputs",
            )
        if self.residual:
            require(self.filters, "layer.residual requires layer.filters, got None")
            require(
                input_count == row_count,
                f"layer.residual requires as many outputs as inputs, got {row_count} and {input_count}",
            )

    @property
    def input_width(self) -> int:
        """The number of values in one input vector."""
        return self.affine.input_count if self.filters else self.affine.input_count // self.taps


@dataclass(frozen=True, eq=False)
class Encoder:
    """A front end and its layers. The first layer receives every frame, and all layers run once per `stride` frames.

    Each run is a step. A step's features describe the audio of `lag` steps earlier. With `unit_length`, the feature
    vector is normalized to FEATURE_NORM.
    """

    front_end: FrontEnd
    layers: tuple[Layer, ...]
    stride: int = 1
    lag: int = 0
    unit_length: bool = False

    def __post_init__(self) -> None:
        require_range("encoder.stride", self.stride, 1, 4)
        require_range("encoder.lag", self.lag, 0, 128)
        require_range("the length of encoder.layers", len(self.layers), 1, MAX_LAYERS)
        require(not self.layers[0].filters, "encoder.layers[0].filters must be None: only later layers have filters")
        if self.unit_length:
            require_range("encoder.feature_count with unit_length", self.feature_count, 1, MAX_UNIT_FEATURES)
        input_width = self.front_end.feature_count
        for index, layer in enumerate(self.layers):
            expected = input_width if layer.filters else layer.taps * input_width
            require(
                layer.affine.input_count == expected,
                f"encoder.layers[{index}] must have {expected} inputs, got {layer.affine.input_count}",
            )
            input_width = layer.affine.row_count

    @property
    def feature_count(self) -> int:
        """The number of values in the last layer's output."""
        return self.layers[-1].affine.row_count

    @property
    def step_samples(self) -> int:
        """The number of samples from one step to the next."""
        return self.stride * self.front_end.hop_length

    @property
    def step_ms(self) -> int:
        """The time from one step to the next."""
        return self.stride * self.front_end.hop_ms

    @property
    def can_skip_frames(self) -> bool:
        """Whether the frame between two steps can be interpolated from its neighbors without adding latency."""
        return self.front_end.lead_in and self.stride == 2

    def with_array(self, array: MicrophoneArray | None) -> Encoder:
        """Return a copy for the two microphones of `array`, or for one microphone if it is None."""
        return replace(self, front_end=replace(self.front_end, array=array))
