"""A quantized recognizer: an encoder, a head of GMMs, a decoding graph and a decision rule.

Every part validates its values on construction, so no Model can make the C overflow or index outside its tables.
A chain is a left-to-right HMM in the graph, and a step is one output of the encoder. To enroll a word is to add it
from a few utterances, with no training.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from harklet_core.decision import MAX_PHRASE_CHAIN, Decision
from harklet_core.encoder import Encoder
from harklet_core.errors import require, require_range
from harklet_core.formatting import format_truncated_list
from harklet_core.frontend import FrontEnd
from harklet_core.gate import Gate
from harklet_core.graph import ENROLLED_SILENCE_STATES, NO_WORD, Graph, validate_names
from harklet_core.head import Head
from harklet_core.microphones import MicrophoneArray
from harklet_core.semantics import Semantics

Task = Literal["commands", "phrases", "speakers"]

MAX_WORDS = 1000
VACANT = ""
"""The label of an ID that has no word. It preserves the IDs of the words after it."""
_DECISION_KINDS_BY_TASK = {"commands": ("spot", "utterance"), "phrases": ("phrase",), "speakers": ("utterance",)}


@dataclass(frozen=True, eq=False)
class Model:
    """Everything that a recognizer needs. Construction raises HarkletError if the parts are inconsistent.

    A word's ID is its index in `words`, where an empty label leaves an ID vacant. For the task "speakers", the words
    are the speakers' names. `notes` holds metadata about the training, and has no effect on recognition. A model of
    phrases may have `meanings`, its intents and slots, and a `gate`, its wake words.
    """

    task: Task
    words: tuple[str, ...]
    encoder: Encoder
    head: Head
    graph: Graph
    decision: Decision
    notes: dict[str, Any] = field(default_factory=dict)
    meanings: Semantics | None = None
    gate: Gate | None = None

    def __post_init__(self) -> None:
        self._validate_indices()
        self._validate_settings()
        if self.decision.kind == "phrase":
            self._validate_phrase_graph()
        else:
            parts = {"epsilon arcs": self.graph.epsilon_arcs, "tags": self.graph.tags}
            for name, part in (parts | {"meanings": self.meanings, "a gate": self.gate}).items():
                require(not part, f"only the task 'phrases' has {name}, got the task {self.task!r}")
        if self.decision.kind == "spot":
            self._validate_spotting_graph()

    def _validate_indices(self) -> None:
        """Check that the sizes of the parts agree, and that each index into another part is in range."""
        word_count, threshold_count = len(self.words), len(self.decision.thresholds)
        require(1 <= word_count <= MAX_WORDS, f"a model holds 1 to {MAX_WORDS} words, got {word_count}")
        validate_names("words", self.words, MAX_WORDS)
        require(
            threshold_count == word_count,
            f"decision.thresholds must have one value for each of {word_count} words, got {threshold_count}",
        )
        require(
            self.head.linear.input_count == self.encoder.feature_count,
            f"head.linear must have one input for each of the encoder's {self.encoder.feature_count} features, "
            f"got {self.head.linear.input_count}",
        )
        for mixture in {state.mixture for state in self.graph.states}:
            require_range("state.mixture", mixture, 0, len(self.head) - 1)
        for word_id in {chain.word for chain in self.graph.chains} - {NO_WORD}:
            require_range("chain.word", word_id, NO_WORD, word_count - 1)
            require(self.words[word_id], f"chain.word must be the ID of a word, got the vacant ID {word_id}")
        require(
            self.graph.chains or (self.decision.kind == "spot" and not self.labels),
            "graph.chains is empty, which is valid only for a keyword spotter with no words",
        )

    def _validate_settings(self) -> None:
        """Check that the task, the decision and the front end are compatible."""
        tasks = ", ".join(_DECISION_KINDS_BY_TASK)
        require(self.task in _DECISION_KINDS_BY_TASK, f"task must be one of {tasks}, got {self.task!r}")
        kind, valid_kinds = self.decision.kind, _DECISION_KINDS_BY_TASK[self.task]
        require(
            kind in valid_kinds,
            f"decision.kind must be {' or '.join(map(repr, valid_kinds))} for the task {self.task!r}, got {kind!r}",
        )
        if (normalization := self.front_end.normalization) != "level":
            requirement = f"requires front_end.normalization='level', got {normalization!r}"
            require(kind == "utterance", f"the decision {kind!r} {requirement}")
            require(not self.decision.active_steps_only, f"decision.active_steps_only {requirement}")
        require(
            self.task == "commands" or not self.front_end.array,
            f"a model of {self.task} supports one microphone, got 2: only commands support two",
        )
        require(
            self.encoder.can_skip_frames or not self.decision.skips_frames,
            "decision.skips_frames requires front_end.lead_in=True and encoder.stride=2, "
            f"got {self.front_end.lead_in} and {self.encoder.stride}",
        )

    def _validate_phrase_graph(self) -> None:
        max_state_count = max(len(chain.states) for chain in self.graph.chains)
        require_range("the state count of a word in a phrase", max_state_count, 1, MAX_PHRASE_CHAIN)
        if semantics := self.meanings:
            actual = len(semantics.chain_actions), len(semantics.tag_actions)
            expected = len(self.graph.chains), len(self.graph.tags)
            require(actual == expected, f"meanings must have {expected} actions for (chains, tags), got {actual}")
        if gate := self.gate:
            require(gate.first_mixture > 0, f"gate.first_mixture must be at least 1, got {gate.first_mixture}")
            for chain in gate.chains:
                require_range("chain.word in the gate", chain.word, 0, len(self.words) - 1)
                for state in chain.states:
                    require_range("state.mixture in the gate", state.mixture, gate.first_mixture, len(self.head) - 1)

    def _validate_spotting_graph(self) -> None:
        for chain in self.graph.chains:
            require(
                (chain.source, chain.target) == (0, 1) and chain.word != NO_WORD,
                "each chain of a keyword spotter must be a word from node 0 to node 1, "
                f"got the word ID {chain.word} from node {chain.source} to node {chain.target}",
            )
            require(
                not self.decision.join_ms or chain.leading_silence + chain.trailing_silence < len(chain.states),
                f"decision.join_ms requires a non-silence state in each chain, got none for the word ID {chain.word}",
            )

    @property
    def front_end(self) -> FrontEnd:
        """The encoder's front end."""
        return self.encoder.front_end

    @property
    def labels(self) -> list[str]:
        """The words, without the vacant IDs."""
        return [word for word in self.words if word != VACANT]

    @property
    def is_teachable(self) -> bool:
        """Whether words can be enrolled, which requires a keyword spotter on a pretrained encoder."""
        has_linear_head = not self.head.quadratic and not self.head.cohort
        return self.decision.kind == "spot" and self.encoder.unit_length and has_linear_head

    def require_teachable(self) -> None:
        """Raise HarkletError unless words can be enrolled in this model, with its microphones."""
        require(
            self.is_teachable, "enrollment requires a model of commands on a pretrained encoder: use the default preset"
        )
        require(
            not self.front_end.array,
            "enrollment supports one microphone, got 2: enroll with one, and load the words as a pack",
        )

    @property
    def tail_pause(self) -> int:
        """The maximum number of trailing-silence states of a word. With no words, it is that of an enrolled word."""
        return max((chain.trailing_silence for chain in self.graph.chains), default=ENROLLED_SILENCE_STATES)

    @property
    def flush_frames(self) -> int:
        """The maximum number of times that the last frame is repeated when the audio ends.

        It covers the encoder's delay and twice the trailing silence, since a word may have more states than steps.
        """
        return (self.encoder.lag + 2 * self.tail_pause) * self.encoder.stride

    @property
    def wake(self) -> list[int]:
        """The IDs of the wake words: those that are spotted with no silence on either side."""
        chains = self.graph.chains if self.decision.kind == "spot" else self.gate.chains if self.gate else ()
        return sorted({chain.word for chain in chains if not chain.leading_silence and not chain.trailing_silence})

    @property
    def join_steps(self) -> int:
        """`decision.join_ms` in encoder steps."""
        return self.decision.join_ms // self.encoder.step_ms

    def stricter_by(self, scores: Sequence[int]) -> Model:
        """Return a copy in which each word's threshold is raised by the item of `scores` at its ID."""
        thresholds = tuple(
            threshold + int(offset) for threshold, offset in zip(self.decision.thresholds, scores, strict=True)
        )
        return replace(self, decision=replace(self.decision, thresholds=thresholds))

    def with_word_thresholds(self, confidences: Mapping[str, int]) -> Model:
        """Return a copy in which each word of `confidences` has its threshold at the given confidence.

        An event that had that confidence then has a confidence of 0. Raises HarkletError for an unknown word.
        """
        for word in confidences:
            require(
                word in self.labels,
                f"'{word}' is not one of the model's words: {format_truncated_list(self.labels, 20)}",
            )
        return self.stricter_by([-(-256 * confidences.get(word, 0) // self.decision.scale_q8) for word in self.words])

    def with_array(self, array: MicrophoneArray | None) -> Model:
        """Return a copy for the two microphones of `array`, or for one if it is None.

        With two, the model expects samples with one column for each microphone.
        """
        return replace(self, encoder=self.encoder.with_array(array))

    def with_threshold(self, score: int) -> Model:
        """Return a copy in which every word's threshold is `score`."""
        return replace(self, decision=replace(self.decision, thresholds=(score,) * len(self.words)))
