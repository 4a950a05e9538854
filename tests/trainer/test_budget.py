"""Training within a budget of flash, RAM and clock frequency."""

from dataclasses import replace

import pytest

import harklet
from harklet import Budget, HarkletError, TrainingOptions, measure_cost


def test_the_trained_model_is_within_the_budget(example):
    budget = Budget("m0plus", flash=16 << 10, ram=4 << 10, mhz=16)
    model = harklet.train(example / "train", TrainingOptions(effort=0.1, budget=budget))
    cost = measure_cost(model, "m0plus")
    assert 12 << 10 < cost.flash <= budget.flash and cost.ram <= budget.ram and cost.mhz_needed() <= 16


@pytest.mark.parametrize(("rates", "expected_rate"), [((16000, 8000), 16000), ((8000,), 8000)])
def test_a_board_budget_selects_the_default_encoder_at_the_highest_allowed_rate(example, rates, expected_rate):
    options = TrainingOptions(effort=0.01, budget=replace(harklet.board_budget("microbit-v1"), rates=rates))
    model = harklet.train_model(harklet.load_dataset(example / "test"), options)
    assert (model.notes["encoder"]["size"], model.front_end.sample_rate) == ("small", expected_rate)


def test_a_preset_of_fixed_size_that_exceeds_the_budget_raises_harklet_error(example):
    options = TrainingOptions(preset="classic", gaussians=1, effort=0.1, budget=Budget(ram=4096))
    with pytest.raises(HarkletError, match="bytes of RAM"):
        harklet.train(example / "train", options)
