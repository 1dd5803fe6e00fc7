"""A pass needs a bench that sees a known leak, and says what it did not cover."""

from dataclasses import dataclass

import numpy as np
import pytest
from conftest import in_ci
from own_variants import HARDENED_AES, as_ready_elf, masked_aes, speck

import leakbench as lb
from leakbench.capture import Inputs
from leakbench.evaluation.assessment import assess_inputs


class ModelBench(lb.Bench):
    """Stands for a real board. It leaks the weights of two shares of each byte of key ^ data."""

    name = "model"
    samples = 48
    batch_size = 1000

    @dataclass
    class Settings:
        hum: float = 0.5
        probe: float = 1.0
        masks: str = "seed"  # or "own", or "none"
        shares_together: bool = False
        loads_key: bool = False
        delays: bool = False

    def measure(self, first, inputs):
        settings = self.settings
        random = np.random.default_rng([self.plan.seed, first])
        secret = inputs["key"] ^ inputs["plaintext"]
        own = random.integers(0, 256, secret.shape, np.uint8)
        mask = {"seed": inputs.get("masks"), "own": own, "none": own & 0}[settings.masks]
        key = inputs["key"] if settings.loads_key else own & 0
        words = np.hstack([secret ^ mask, mask, key])
        power = np.unpackbits(words[:, :, None], axis=2).sum(axis=2).astype(float)
        if settings.shares_together:
            power[:, :16] += power[:, 16:32]
        answer = {"traces": random.normal(settings.probe * power, settings.hum)}
        if settings.delays:
            answer["length"] = random.integers(40, 48, len(secret), np.uint32)
        return answer | self.plan.cipher.outputs(inputs)


@pytest.fixture
def model(registries):
    lb.register(ModelBench)
    return lambda **settings: lb.Setup("model", bench_settings=settings)


def test_the_randomness_is_turned_off_and_the_control_stops_early(model):
    result = lb.assess(HARDENED_AES, 3000, setup=model())
    assert result.verdict == "no-leak-detected"
    [control] = result.controls
    assert "randomness off" in control
    assert control.endswith("in 64 traces.")
    assert "the model bench cannot tell" in result.notes[-1]
    assert "simulation" not in result.notes[-1]
    assert "delays" not in result.notes[-1]


@pytest.mark.parametrize("settings", [{"probe": 0.0}, {"hum": 300.0}])
@pytest.mark.parametrize(("variant", "masks"), [(HARDENED_AES, "seed"), ("aes32", "none")])
def test_a_dead_or_noisy_bench_earns_no_pass(model, variant, masks, settings):
    result = lb.assess(variant, 500, setup=model(masks=masks, **settings), fixed_values=1)
    assert result.worst.verdict == "no-leak-detected"
    assert result.verdict == "inconclusive"
    assert "Check the probe" in result.headline


def test_a_generator_that_ignores_the_seed_passes_by_its_pairs(model):
    result = lb.assess(HARDENED_AES, 3000, setup=model(masks="own"), fixed_values=1)
    assert result.verdict == "no-leak-detected"
    assert "second-order" in result.controls[0]


def test_the_key_being_loaded_counts_only_where_the_seed_cannot_reach(model):
    # At this noise the key's bytes show in 2,000 traces, and products of two shares do not.
    setup = model(masks="own", loads_key=True, hum=4.0)
    options = {"setup": setup, "plan": "tvla", "fixed_values": 1}
    ready = lb.assess(as_ready_elf(HARDENED_AES), 2000, **options)
    assert ready.verdict == "no-leak-detected"
    assert "key loaded" in ready.controls[0]
    assert lb.assess(HARDENED_AES, 2000, **options).verdict == "inconclusive"


def test_a_ready_masked_image_passes_by_its_key_being_loaded():
    result = lb.assess(as_ready_elf(HARDENED_AES), 300, fixed_values=1)
    assert result.verdict == "no-leak-detected"
    assert "key loaded" in result.controls[1]


@pytest.mark.parametrize(
    "make",
    [
        lambda: "speck64-96",
        lambda: as_ready_elf("speck64-96"),
        in_ci(lambda: HARDENED_AES),
        in_ci(lambda: "present-rtl"),
    ],
)
def test_noise_is_no_countermeasure(make):
    result = lb.assess(make(), 300, setup=lb.Setup(noise=500), fixed_values=1)
    assert result.verdict == "inconclusive"
    assert "the noise is too great" in result.headline


@pytest.mark.ci
def test_a_ready_masked_image_does_not_pass_under_heavy_noise():
    result = lb.assess(as_ready_elf(HARDENED_AES), 300, setup=lb.Setup(noise=500), fixed_values=1)
    assert result.verdict == "inconclusive"


def test_controls_do_not_run_after_a_leak(model):
    result = lb.assess("aes32", 500, setup=model(masks="none"))
    assert (result.verdict, result.controls, result.not_covered) == ("leak", [], [])


def test_a_higher_order_decides_only_if_it_is_judged(model):
    setup = model(shares_together=True)
    reported = lb.assess(HARDENED_AES, 5000, setup=setup, order=2)
    assert reported.worst.orders[1].verdict == "leak"
    assert reported.verdict == "no-leak-detected"

    inputs = Inputs(plan="tvla-key")
    judged = assess_inputs(HARDENED_AES, 5000, setup, inputs, judged_order=2)
    assert judged.verdict == "leak"
    assert "order 2" in judged.headline
    assert [test.traces for test in judged.tests] == [2000]

    clean = assess_inputs(HARDENED_AES, 500, model(), inputs, judged_order=2)
    assert "higher orders (above 2)" in clean.notes[-1]


def test_delays_and_the_other_input_are_listed(model):
    result = lb.assess(HARDENED_AES, 500, setup=model(delays=True), plan="tvla")
    assert "random delays" in result.notes[-1]
    assert "a key that varies" in result.notes[-1]


def test_a_pass_names_what_the_variant_does_unseen(tmp_path):
    prepare = "void lb_prepare(lb_job *job) {"
    key = "uint32_t key = schedule.shares[0][0] ^ schedule.shares[1][0];"
    stray = "static volatile uint8_t s; s = aes_sbox[job->data[0] ^ (uint8_t)key];"
    variant = masked_aes(tmp_path, (prepare, f"{prepare} {key} {stray}"))
    result = lb.assess(variant, 300, fixed_values=1)
    assert result.verdict == "no-leak-detected"
    [source] = [path for path in variant.sources if path.name == "masked.c"]
    line = source.read_text().partition(stray)[0].count("\n") + 1
    stored = result.to_json()
    assert (stored["controls"], stored["not_covered"]) == (result.controls, result.not_covered)
    for words in [
        f"lb_prepare (masked.c:{line}), where the key meets the data",
        "decryption, which this variant has",
        "the key schedule in lb_set_key",
        "cycles outside the trigger (",
        "higher orders",
        "a plaintext that varies",
        "simulation",
    ]:
        assert words in str(result)
        assert words in stored["notes"][-1]


@pytest.mark.long
def test_no_seed_lets_a_variant_pass_that_must_fail(tmp_path, model):
    def own(name, **parts):
        (tmp_path / name).mkdir()
        return speck(tmp_path / name, **parts)

    cipher = "rounds(job, 0, 26);"
    decoy = own("decoy", before=cipher, under="masked_decoy();")
    seeded = own("seeded", under=f"sink = lb_random(); {cipher}")
    # At a noise of 16, 300 traces are at the edge of showing unprotected Speck.
    cases = {
        "empty window": (own("empty", after=cipher), None),
        "decoy": (decoy, None),
        "ready decoy": (as_ready_elf(decoy), None),
        "noisy": ("speck64-96", lb.Setup(noise=16)),
        "noisy, and draws random numbers": (seeded, lb.Setup(noise=16)),
        "noisy and ready": (as_ready_elf("speck64-96"), lb.Setup(noise=16)),
        "dead probe": (HARDENED_AES, model(probe=0.0)),
        "noisy board": (HARDENED_AES, model(masks="none", hum=5.0)),
    }
    passes = [
        (name, seed)
        for name, (variant, setup) in cases.items()
        for seed in range(100)
        if lb.assess(variant, 300, setup=setup, seed=seed, fixed_values=1).verdict
        == "no-leak-detected"
    ]
    assert passes == []
