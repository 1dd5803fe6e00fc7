"""Each fault is found and named, and what only resembles it is not."""

import ctypes

import numpy as np
import pytest
from c_mirrors import structure_mismatches

import leakbench as lb
from leakbench.capture.emulator.model import PowerModel
from leakbench.common.arrays import NATIVE_TYPES
from leakbench.traces import judge
from leakbench.traces.quality import copies, labels, pilot
from leakbench.traces.quality.scores import SCORE, UsualTrace

COUNT = 2000
SAMPLES = 200


@pytest.fixture
def random():
    return np.random.default_rng(0)


@pytest.fixture
def rows(random):
    waveform = random.normal(500, 50, SAMPLES)
    return np.rint(waveform + random.normal(0, 8, (COUNT, SAMPLES)))


def obstacles_of(rows, **fields):
    return " ".join(judge(lb.TraceSet(rows, **fields)).obstacles)


@pytest.mark.parametrize("dtype", [*NATIVE_TYPES, ">i2", "i4"])
@pytest.mark.parametrize("samples", [1, 31, 77])
def test_scores_match_numpy(isa, random, dtype, samples):
    offset = 60 if np.dtype(dtype).itemsize == 1 else 30_000
    rows = random.normal(offset, 9, (40, samples + 3)).astype(dtype)[:, 3:]
    rows[5] = rows[5, 0]
    rows[30] = rows[7]
    usual = UsualTrace.of(rows)
    z = (rows.astype(float) - np.sort(rows, axis=0)[20]) / usual.scale
    scores = usual.score(rows)
    assert np.allclose(scores["distance"], (z**2).mean(axis=1), rtol=1e-4)
    assert np.allclose(scores["peak"], np.abs(z).max(axis=1), rtol=1e-4)
    assert np.array_equal(scores["flat"], rows.min(axis=1) == rows.max(axis=1))
    equal_rows = (rows[:, None] == rows).all(axis=2)
    assert np.array_equal(scores["hash"][:, None] == scores["hash"], equal_rows)


def test_the_score_is_the_c_structure():
    class Score(ctypes.Structure):
        _fields_ = [(name, np.ctypeslib.as_ctypes_type(SCORE[name])) for name in SCORE.names]

    assert [getattr(Score, name).offset for name in SCORE.names] == [
        offset for _, offset in SCORE.fields.values()
    ]
    assert ctypes.sizeof(Score) == SCORE.itemsize
    assert structure_mismatches(Score, "traces/quality/scores.c", "row_score") == ""


@pytest.mark.parametrize("scale", [1, 1e-200, 1e150])
def test_a_sound_set_has_no_notes_at_any_scale(rows, scale):
    assert judge(lb.TraceSet(rows * scale)).notes() == []


def test_every_bad_row_is_named_wherever_it_is(rows, monkeypatch):
    monkeypatch.setenv("LEAKBENCH_MEMORY_MB", "4")
    rows[[0, 1999]] = 0
    rows[1234] = 1023
    rows[[700, 701], 50] += 900
    judgement = judge(lb.TraceSet(rows))
    assert judgement.blank_rows.tolist() == [0, 1234, 1999]
    assert judgement.outlier_rows.tolist() == [700, 701]
    assert judgement.obstacles == []
    assert "3 rows (0, 1234, 1999)" in judgement.notes()[0]


def test_a_harmless_spike_is_no_outlier(rows):
    rows[700, 50] += 80
    assert judge(lb.TraceSet(rows)).notes() == []


def test_too_many_bad_rows_and_rows_that_are_not_finite(rows):
    rows[1500, 3] = np.nan
    assert "NaN or infinite, so analysis will refuse the set: row 1500" in obstacles_of(rows)
    rows[::2] = 0
    assert "50% of the traces are blank" in obstacles_of(rows)


def test_clipping_at_either_rail_in_any_units(rows):
    top = np.sort(rows.mean(axis=0))[-2]
    assert "sit at the highest value" in obstacles_of(rows.clip(None, top) / 1024)
    assert "sit at the lowest value" in obstacles_of(-rows.clip(None, top))
    assert "clip" in obstacles_of((rows - 300).clip(-128, 127).astype("i1"))
    assert "clip" in obstacles_of(np.full((COUNT, SAMPLES), 127, "i1"))
    assert obstacles_of(rows.clip(None, np.quantile(rows, 0.9999))) == ""


def test_clipping_that_drift_has_smeared(rows):
    rows[:, 20] = rows.max() + 10
    assert "at sample 20" in obstacles_of(rows + np.linspace(0, 5, COUNT)[:, None])


def test_padding_and_coarse_noise_are_not_clipping(rows, random):
    coarse = np.rint(rows.mean(axis=0) + random.normal(0, 0.3, rows.shape))
    assert obstacles_of(coarse) == ""
    rows[np.arange(SAMPLES) >= random.integers(190, SAMPLES, (COUNT, 1))] = 0
    assert "clip" not in obstacles_of(rows)


@pytest.mark.parametrize("variant", ["aes32", "aes32-jitter", "present-rtl"])
@pytest.mark.parametrize("plan", ["random", "tvla-key"])
def test_a_simulation_without_noise_is_sound(variant, plan):
    judgement = judge(lb.record(variant, 400, plan=plan, setup=lb.Setup(noise=0)))
    assert judgement.expecting_delays().obstacles == []
    assert bool(judgement.obstacles) == (variant == "aes32-jitter")
    assert len(judgement.left_out()) == 0


def test_a_dead_signal(random):
    rows = np.zeros((COUNT, SAMPLES), "i2")
    rows[5, 5] = 1
    assert "dead" in obstacles_of(rows)
    rows[:, 9] = random.integers(0, 2, COUNT)
    rows[:, 10] = random.integers(0, 2, COUNT)
    assert "dead" in obstacles_of(rows)


def test_misalignment_and_its_remedy(rows, random):
    shifted = np.array([np.roll(row, random.integers(-9, 10)) for row in rows])
    assert "misaligned" in obstacles_of(shifted)
    assert judge(lb.align(lb.TraceSet(shifted))).notes() == []


@pytest.mark.parametrize("memory", [0.5, 0.9, 0.98])
def test_noise_with_a_narrow_spectrum_is_not_misalignment(random, memory):
    from scipy.signal import lfilter

    coloured = lfilter([1], [1, -memory], random.normal(size=(COUNT, 3 * SAMPLES)))[:, -SAMPLES:]
    assert obstacles_of(coloured) == ""


@pytest.mark.parametrize("share", [0.02, 0.05, 0.1])
@pytest.mark.parametrize("samples", [200, 1000, 4000])
def test_noise_with_a_rare_level_is_sound(random, share, samples):
    assert obstacles_of((random.random((300, samples)) < share).astype("i1")) == ""


def test_drift_and_its_remedy(rows, random):
    drifting = rows + np.linspace(0, 100, COUNT)[:, None]
    assert "drift" in obstacles_of(drifting)
    assert judge(lb.bandpass(lb.TraceSet(drifting), 0.01)).obstacles == []
    assert "drift" in obstacles_of(
        rows + np.outer(np.linspace(0, 300, COUNT), np.arange(SAMPLES) == 7)
    )
    assert "baseline jumps" in obstacles_of(rows + random.normal(0, 80, (COUNT, 1)))
    assert obstacles_of(rows + random.normal(0, 8, (COUNT, 1))) == ""


def test_copies_are_counted_in_runs(rows, monkeypatch):
    rows[1500:1503] = rows[1490]
    judgement = judge(lb.TraceSet(rows))
    assert (
        "3 of the traces are duplicates of an earlier one, the first in row 1500"
        in judgement.notes()[0]
    )
    assert judgement.copy_inflation == pytest.approx((1996 + 4**2) / 2000)
    assert judgement.obstacles == []
    monkeypatch.setenv("LEAKBENCH_MEMORY_MB", "1")
    monkeypatch.setattr(copies, "_ROWS_COMPARED", 600)
    assert judge(lb.TraceSet(rows)).notes() == judgement.notes()
    assert "duplicates" in obstacles_of(rows.repeat(2, axis=0))


def test_rows_that_are_equal_by_chance_are_no_copies(random):
    assert judge(lb.TraceSet(random.integers(0, 3, (COUNT, 5)))).notes() == []


@pytest.mark.parametrize("most_windows", [1 << 16, 8])
def test_groups_in_blocks_anywhere_in_the_set(rows, random, monkeypatch, most_windows):
    monkeypatch.setenv("LEAKBENCH_MEMORY_MB", "1")
    monkeypatch.setattr(labels, "_MOST_WINDOWS", most_windows)
    for group in (np.arange(COUNT) % 2, random.random(COUNT) < 0.06, random.integers(0, 2, COUNT)):
        assert judge(lb.TraceSet(rows, group=group)).notes() == []
    group[1500:] = np.arange(500) >= 250
    [note] = judge(lb.TraceSet(rows, group=group)).notes()
    assert "not interleaved" in note


def test_rows_that_slipped_are_counted_from_the_first():
    traces = lb.record("aes32-ttable", 1000)
    plaintexts = traces["plaintext"].copy()
    plaintexts[400:] = np.roll(plaintexts, 1, axis=0)[400:]
    [obstacle] = judge(traces.replace(plaintext=plaintexts)).obstacles
    assert "in 600 of 1,000 traces, the first in row 400" in obstacle

    plaintexts = traces["plaintext"].copy()
    plaintexts[777, 0] ^= 1
    summary = lb.info(traces.replace(plaintext=plaintexts))
    assert (summary.consistent, summary.examined) == (False, 1000)
    assert "in 1 of 1,000 traces, the first in row 777" in summary.warnings[0]


def test_groups_that_do_not_fit_the_inputs():
    traces = lb.record("aes32-ttable", 400, plan="tvla")
    assert judge(traces.replace(group=1 - traces["group"])).notes() == []
    [obstacle] = judge(traces.replace(group=np.roll(traces["group"], 1))).obstacles
    assert "do not fit the inputs" in obstacle


@pytest.mark.parametrize("share", [0.25, 0.35])
@pytest.mark.parametrize("kind", ["noisy", "half blank", "half gain", "spike"])
def test_a_large_share_of_bad_rows_is_still_found(rows, random, kind, share):
    bad = np.flatnonzero(random.random(COUNT) < share)
    if kind == "noisy":
        rows[bad] += random.normal(0, 160, rows[bad].shape)
    elif kind == "spike":
        rows[bad, 96] += 320
    elif kind == "half blank":
        rows[bad, SAMPLES // 2 :] = 0
    else:
        rows[bad] /= 2
    assert judge(lb.TraceSet(rows)).outlier_rows.tolist() == bad.tolist()


def test_a_constant_sample_at_the_extreme_of_coarse_noise_clips(rows, random):
    coarse = np.rint(rows.mean(axis=0) + random.normal(0, 0.6, rows.shape))
    assert obstacles_of(coarse) == ""
    coarse[:, 96] = 2047
    assert "clip: at sample 96" in obstacles_of(coarse)


@pytest.mark.parametrize("stretch", [slice(76, 116), slice(20, None)])
def test_a_dead_stretch(rows, stretch):
    held = rows.copy()
    held[:, stretch] = held[:, [stretch.start]]
    rows[:, stretch] = np.rint(rows.mean(axis=0))[stretch]
    assert "would show no leak" in obstacles_of(rows)
    assert "would show no leak" in obstacles_of(held)


def test_padding_at_the_front_is_only_noted(rows):
    [note] = judge(lb.TraceSet(np.pad(rows, ((0, 0), (20, 0))))).faults
    assert (note.text, note.can_hide_a_leak) == (
        "20 of 220 samples are dead: they do not vary.",
        False,
    )


def test_a_bare_clock_out_of_phase(random):
    clock = 3.0 * (np.arange(SAMPLES) % 4 == 0)
    rows = clock + random.normal(size=(COUNT, SAMPLES))
    assert obstacles_of(rows) == ""
    assert "clock" in obstacles_of(np.array([np.roll(row, random.integers(4)) for row in rows]))


@pytest.mark.parametrize("with_groups", [False, True])
def test_two_equally_likely_levels_are_no_outliers(with_groups, monkeypatch):
    """As a mask bit gives that is spread over a word. Long traces get a pilot this small."""
    monkeypatch.setattr(pilot, "_MOST_ROWS", 64)
    for seed in range(40):
        random = np.random.default_rng(seed)
        rows = np.rint(random.normal(500, 8, (200, SAMPLES)))
        rows[:, 96] += 120 * random.integers(0, 2, len(rows))
        fields = {"group": random.integers(0, 2, len(rows))} if with_groups else {}
        assert len(judge(lb.TraceSet(rows, **fields)).outlier_rows) == 0, seed


@pytest.mark.parametrize("seed", range(4))
def test_a_few_peaks_in_each_round_are_not_misalignment(random, seed):
    only_stores = PowerModel("one term", {"cell": 1}, noise=0.3)
    setup = lb.Setup(power_model=only_stores, samples=600)
    rows = lb.record("aes32", 64, seed=seed, setup=setup)["traces"]
    assert "misaligned" not in obstacles_of(rows)
    shifted = np.array([np.roll(row, random.integers(-9, 10)) for row in rows])
    assert "misaligned" in obstacles_of(shifted)
