"""A keyword spotter without words, into which words can be enrolled."""

from dataclasses import replace

import numpy as np

from harklet_core.errors import require
from harklet_core.frontend import SAMPLE_RATES
from harklet_core.graph import Graph
from harklet_core.model import VACANT, Model
from harklet_trainer.encoder.pretrained import load_pretrained
from harklet_trainer.hmm.state_estimation import build_linear_head
from harklet_trainer.options import COMMAND_PAUSE_MS, SIZES, Size
from harklet_trainer.recipes.spotter import SPOTTER_CONFIG, build_spotter_model

ENROLLED_SCALE_Q8 = 160
"""The confidence scale at which a clear utterance of an enrolled word has about 1,000. Chosen by hand."""


def blank_model(rate: int = 16000, size: Size = "small") -> Model:
    """Return a model with the pretrained encoder `size` at `rate` Hz and its background GMM, but no words.

    Raises HarkletError for an unsupported `rate` or `size`.
    """
    require(rate in SAMPLE_RATES, f"the sample rate must be 8000 or 16000, got {rate}")
    require(size in SIZES, f"the size of a blank model must be one of {', '.join(SIZES)}, got {size!r}")
    pretrained = load_pretrained(size, rate)
    head = build_linear_head(pretrained, np.zeros_like(pretrained.background[:0]))
    model = build_spotter_model([VACANT], pretrained.encoder, head, Graph(()), COMMAND_PAUSE_MS, allows_joins=True)
    decision = replace(model.decision, scale_q8=ENROLLED_SCALE_Q8, join_ms=SPOTTER_CONFIG.join_ms)
    return replace(model, decision=decision, notes={"encoder": {"size": size, "tuned": False}})
