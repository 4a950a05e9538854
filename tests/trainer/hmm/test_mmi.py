"""The search of the keyword loss gives the scores of the C, which are in units of 1/32 nat."""

from dataclasses import replace

import numpy as np

from harklet import ACCEPT_ALL, Recognizer, read_audio
from harklet_core.events import get_best_event
from harklet_core.graph import NO_WORD
from harklet_trainer.hmm.mmi import SpottingLoss


def test_the_best_score_is_the_one_that_the_c_reports(example_model, example):
    model = replace(example_model, decision=replace(example_model.decision, scale_q8=256))
    loss, recognizer = SpottingLoss(model.graph, 1, (0, 0)), Recognizer(model, ACCEPT_ALL)
    for path in sorted((example / "test").glob("*/*")):
        samples = read_audio(path, 16000)
        trace, event = recognizer.trace(samples, ["steps", "scores"]), get_best_event(recognizer.recognize(samples))
        edges = np.append(np.flatnonzero(trace.steps.step_index == 0), len(trace["scores"]))
        spans = np.column_stack([edges[:-1], edges[1:]] * 2)
        totals = loss.find_best_paths(trace["scores"] / 32, spans, np.full(len(spans), NO_WORD))[0].max(axis=0)
        best, margins = totals.argmax(), 32 * totals - model.decision.thresholds
        assert (model.words[best], margins[best]) == (event.word, event.confidence)
