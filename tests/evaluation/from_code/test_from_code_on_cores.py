"""The attack from code with a netlist as its model."""

from dataclasses import replace

import numpy as np
import pytest
from code_attacks import attack_once, falls, key_of, without_secrets
from conftest import in_ci

import leakbench as lb
from leakbench.analysis.attacks.methods.stages import assignments
from leakbench.common.arrays import from_bits, to_bits
from leakbench.evaluation.from_code.cores.scoring import _with_unknown_bits_drawn
from leakbench.evaluation.from_code.guessing.scrambling import Scrambling, invertible_step
from leakbench.evaluation.from_code.set_attack import code_attack

GIFT = "gift-cofb-rtl"
QUIET = lb.Setup(noise=0.1)


@pytest.fixture(scope="module")
def gift_set():
    return lb.record(GIFT, 700, setup=QUIET)


@pytest.mark.parametrize(
    ("core", "count", "setup"),
    [
        (GIFT, 700, QUIET),
        (GIFT, 3000, replace(QUIET, nets="registers", samples_per_cycle=3)),
        in_ci(GIFT, 2000, lb.Setup(timing="gates")),
        in_ci("spook128-rtl", 3000, QUIET),
        in_ci("grain128aead-rtl-fast-x8", 2000, QUIET),
    ],
)
def test_the_key_falls_blind(core, count, setup):
    assert falls(lb.record(core, count, setup=setup), core)


@pytest.mark.long
@pytest.mark.parametrize(
    ("core", "count"),
    [
        (GIFT, 3000),
        ("spoc64-rtl", 5000),
        ("spook128-rtl", 15_000),
        ("aes32-rtl", 4000),
        ("aes-round-rtl", 4000),
        ("present-rtl", 5000),
        ("grain128aead-rtl-fast-x16", 20_000),
    ],
)
def test_nine_keys_of_ten_fall_at_the_default_noise(core, count):
    assert sum(falls(lb.record(core, count, seed=seed), core) for seed in range(10)) >= 9


@pytest.mark.ci
def test_a_scrambled_key_is_found_by_default_where_no_attack_is_written():
    traces = lb.record("spoc64-rtl", 1000, setup=QUIET)
    result = lb.cpa(traces, steps=1, experiments=0)
    assert (result.model, result.key, result.verified) == ("from-code", key_of(traces), True)
    assert result.key_bytes == 16
    assert any("scrambles its key" in note for note in result.notes)


def test_a_scrambling_is_undone_and_one_that_loses_bits_is_refused():
    feistel = [[(4 + bit,), (bit, (bit + 1) % 4), ()] for bit in range(4)]
    feistel += [[(bit,)] for bit in range(4)]
    scrambling = Scrambling(3 * (invertible_step(feistel),))
    keys = np.arange(256, dtype=np.uint8)[:, None]
    assert Scrambling(scrambling.steps[:1]).scrambled(keys)[0b0001_0110, 0] == 0b0110_1100
    assert np.array_equal(scrambling.keys_behind(scrambling.scrambled(keys)), keys)
    assert invertible_step([[(0,)], [(0, 1)]]) is None


def test_the_scores_are_those_of_a_float64_oracle(isa, gift_set):
    traces = gift_set.replace(traces=gift_set["traces"] + np.float32(30_000))
    view = code_attack(without_secrets(traces), GIFT, None, order=1).view
    key = to_bits(traces["key"][0])
    unknown = np.arange(128) % 3 > 0
    groups = view.groups(unknown, np.ones(len(view.targets.strengths), bool), len(traces))[:3]
    stage = view.stage(groups, key, unknown)
    simulator = view.runs.simulator
    inputs = view.runs.with_no_key(traces.read(0, len(traces)))
    clocks = stage.taps[-1, 0] + 1

    unexplained = traces["traces"][:, :clocks].astype(float)
    for filling in _with_unknown_bits_drawn(stage, (0, len(traces))):
        keys = from_bits(to_bits(filling).T[: len(traces)])
        unexplained -= simulator.run(inputs | {"key": keys}, clocks).power / 2
    unexplained -= unexplained.mean(axis=0)

    def power_of(number, guess):
        guessed = key.copy()
        guessed[list(groups[number].key_bits)] = guess
        keys = np.tile(from_bits(guessed), (len(traces), 1))
        owners = stage.group_of_bin.repeat(np.diff(stage.bins[:, 1], prepend=0))
        tap_clocks, nets, weights = stage.taps[owners == number].T
        levels = np.empty((clocks + 1, len(nets), 128), np.uint8)
        simulator.watch(simulator.stimulus(inputs | {"key": keys}), nets, -1, levels)
        toggles = to_bits((levels[1:] ^ levels[:-1])[tap_clocks, np.arange(len(nets))])
        power = toggles[:, : len(traces)].T @ (np.eye(clocks)[tap_clocks] * weights[:, None])
        return power - power.mean(axis=0)

    for number, scores in enumerate(view.scores(groups, key, unknown, traces)):
        guesses = assignments(len(groups[number].key_bits))
        powers = np.array([power_of(number, guess) for guess in guesses])
        excess = powers - powers.mean(axis=0)
        by_sample = (unexplained * excess - excess**2 / 2) / unexplained.var(axis=0)
        assert scores == pytest.approx(by_sample.sum(axis=(1, 2)), rel=1e-3, abs=1e-3)


def test_the_core_is_found_in_traces_that_record_nothing():
    traces = lb.record(GIFT, 1500, setup=replace(QUIET, samples_per_cycle=3))
    idle = np.random.default_rng(0).normal(2000, 20, (len(traces), 11))
    measured = 0.4 - np.hstack([idle, traces["traces"]]) / 7000
    bare = without_secrets(traces, keep_meta=False).replace(traces=measured)
    result = attack_once(bare, GIFT)
    assert (result.key, result.verified) == (key_of(traces), True)
    assert any("begin at sample 11" in note for note in result.notes)


@pytest.mark.parametrize(("start", "note"), [(1, "lack the operation"), (20, "not clearly found")])
def test_traces_that_begin_late_are_said_to(gift_set, start, note):
    result = attack_once(without_secrets(lb.crop(gift_set, start, 36), keep_meta=False), GIFT)
    assert any(note in each for each in result.notes)


def test_a_cropped_set_keeps_the_place_that_it_records():
    traces = lb.record(GIFT, 700, setup=replace(QUIET, samples_per_cycle=3))
    early = attack_once(lb.crop(traces, 0, 60), GIFT)
    assert early.verified
    assert not any("found" in note or "lack" in note for note in early.notes)

    late = code_attack(lb.crop(lb.crop(traces, 3), 1, 60), GIFT, None, order=1)
    assert late.view.reading.first_sample == -4
    assert any("lack the operation" in note for note in late.notes)
    assert not attack_once(lb.crop(traces, 1, 3), GIFT).verified  # with no whole clock


@pytest.mark.parametrize(
    ("variant", "count", "setup"), [(GIFT, 1400, QUIET), in_ci("simon64-96", 400, None)]
)
def test_the_fixed_input_of_a_tvla_set_is_passed_over(variant, count, setup):
    traces = lb.record(variant, count, plan="tvla", setup=setup)
    fixed_first = traces[np.argsort(traces["group"], kind="stable")].replace(group=None)
    result = attack_once(without_secrets(fixed_first), variant)
    assert (result.key, result.verified, result.traces) == (key_of(traces), True, count)
    assert any("passes over them" in note for note in result.notes)


def test_traces_of_other_inputs_give_no_key(gift_set):
    result = attack_once(gift_set.replace(traces=gift_set["traces"][::-1]), GIFT)
    assert result.verified is False
    assert result.key_bytes < 3
    assert "order" not in result.next_steps[0]
    assert not any("passes over them" in note for note in result.notes)


@pytest.mark.ci
def test_without_a_reference_the_gates_verify_the_key():
    assert falls(lb.record(GIFT, 700, setup=QUIET, cipher="none"), GIFT)


@pytest.mark.ci
def test_masks_put_the_key_out_of_reach_and_the_result_says_so():
    core = "grain128aead-rtl-masked"
    result = attack_once(lb.record(core, 64, setup=lb.Setup(samples=24)), core)
    assert result.key_bytes == 0
    assert any("128 of the key's 128 bits are out of" in note for note in result.notes)


@pytest.mark.parametrize(
    ("meta", "keywords", "message"),
    [
        ({}, {"order": 2}, "order 1 alone"),
        ({}, {"operation": "decrypt"}, "only encryption"),
        ({}, {"setup": lb.Setup(power_model="basic")}, "does not apply"),
        ({"image_sha256": "0"}, {}, "records another design"),
        ({"timing": "gates", "power_model": {"figures_sha256": "0"}}, {}, "other cells"),
    ],
)
def test_what_cannot_work_is_refused(gift_set, meta, keywords, message):
    with pytest.raises(lb.InputError, match=message):
        lb.cpa(gift_set.replace(meta=meta), firmware=GIFT, **keywords)
