"""The attack from code, as users call it."""

import numpy as np
import pytest
from conftest import in_ci
from support.code_attacks import (
    MASKED_SOURCE,
    TERSE_SOURCE,
    attack_once,
    falls,
    key_of,
    own_code,
    toy,
    without_secrets,
)
from support.dask_cluster import jobs_done, running_cluster

import leakbench as lb

HARDENED = "aes32-masked-hardened"


@pytest.fixture(scope="module")
def speck_set():
    return lb.record("speck64-96", 150, seed=4)


def test_a_made_up_cipher_falls_and_its_own_code_verifies_the_key(tmp_path):
    variant = toy(tmp_path)
    traces = lb.record(variant, 100, key=bytes(range(100, 112)), message_bytes=8)
    assert falls(traces, variant)


@pytest.mark.long
def test_without_a_cipher_other_outputs_verify_nothing(tmp_path):
    variant = toy(tmp_path)
    traces = lb.record(variant, 100, key=bytes(range(100, 112)), message_bytes=8)
    other_outputs = without_secrets(traces).replace(ciphertext=traces["ciphertext"] ^ 1)
    assert attack_once(other_outputs, variant).verified is False
    result = attack_once(
        without_secrets(traces, False).replace(ciphertext=None), variant, key_bytes=12
    )
    assert (result.key, result.verified) == (key_of(traces), None)


@pytest.mark.parametrize("shown_bytes", [0, in_ci(4)])
def test_answers_that_many_keys_share_verify_none(tmp_path, shown_bytes):
    variant = own_code(tmp_path, TERSE_SOURCE, defines=(f"SHOWN_BYTES={shown_bytes}",))
    traces = lb.record(variant, 200, key="0123456789abcdef", message_bytes=8)
    result = lb.cpa(traces, firmware=variant, steps=2, experiments=0)
    assert (result.key, result.verified) == (key_of(traces), None)
    assert any("No key can be verified" in note for note in result.notes)


@pytest.mark.parametrize(("generator", "work"), [("own_random", 2), in_ci("lb_random", 200)])
def test_order_2_takes_any_generator_and_shares_far_apart(tmp_path, generator, work):
    variant = own_code(tmp_path, MASKED_SOURCE, defines=(f"RANDOM={generator}", f"WORK={work}"))
    assert falls(lb.record(variant, 2000, key="5ac3e107", message_bytes=4), variant, order=2)


def test_firmware_that_cannot_take_the_inputs_is_refused(tmp_path, speck_set):
    bare = without_secrets(speck_set, keep_meta=False)
    with pytest.raises(lb.InputError, match="has 8 bytes, and aes128 has 16"):
        attack_once(bare, "aes32")
    ready = lb.Variant("ready", ("none",), (lb.build("aes32").elf,))
    with pytest.raises(lb.BenchError, match="takes 16 bytes of key, 8 bytes of plaintext"):
        attack_once(bare, ready)
    with pytest.raises(lb.BenchError, match="does not decrypt"):
        attack_once(bare, toy(tmp_path), operation="decrypt", key_bytes=12)


@pytest.mark.parametrize("keep_meta", [True, False])
def test_a_sample_that_is_not_finite_is_refused(speck_set, keep_meta):
    samples = speck_set["traces"].astype(np.float32)
    samples[70, 20] = np.nan
    traces = without_secrets(speck_set, keep_meta).replace(traces=samples)
    with pytest.raises(lb.InputError, match="NaN or infinite"):
        attack_once(traces, "speck64-96")


def test_tiny_sets_are_not_misjudged(speck_set):
    assert not any("never meets" in note for note in attack_once(speck_set[:2], "speck64-96").notes)
    with pytest.raises(lb.InputError, match="takes at least 16 cycles"):
        attack_once(lb.crop(speck_set, 0, 10), "speck64-96")


@pytest.mark.ci
def test_a_wrong_stored_key_changes_nothing(speck_set):
    misled = speck_set.replace(key=speck_set["key"] ^ 0x55, ciphertext=None)
    result = attack_once(misled, "speck64-96")
    assert (result.key, result.verified, result.key_bytes) == (key_of(speck_set), None, 0)


def test_traces_of_other_inputs_give_no_key(speck_set):
    traces = speck_set[:30]
    result = attack_once(traces.replace(traces=speck_set["traces"][30:60]), "speck64-96")
    assert result.verified is False
    assert result.key_bytes <= 2


@pytest.mark.ci
def test_the_command_gives_a_curve_and_a_band(cli, speck_set, tmp_path):
    lb.save(without_secrets(speck_set), tmp_path / "set.h5")
    words = ("cpa", "set.h5", "--model", "from-code", "--experiments", 2, "--steps", 5)
    found = cli(*words, "--json").json
    assert (found["key"], found["verified"]) == (key_of(speck_set), True)
    assert [point["traces"] for point in found["curve"]] == [30, 60, 90, 120, 150]
    assert found["traces_to_disclosure"] <= 90
    assert found["band"]["points"][-1]["success_rate"] == 1
    assert "knows the code" in found["notes"][0]


@pytest.mark.parametrize(
    ("name", "keywords"),
    [
        ("ascon-aead128", {"message_bytes": 0}),
        in_ci("aes32", {"cipher": "aes256"}),
        in_ci("gift-cofb", {"operation": "decrypt", "associated_bytes": 40}),
        in_ci("aes32", {"setup": lb.Setup(board="CWNANO", opt="Os", protocol="1.1")}),
        in_ci("aes32", {"setup": lb.Setup(power_model="basic", noise=0, samples_per_cycle=3)}),
        in_ci("aes32", {"setup": lb.Setup(power_model="strict")}),
        in_ci(HARDENED, {"rng": False}),
    ],
)
def test_it_follows_what_the_set_records(name, keywords):
    assert falls(lb.record(name, 100, seed=2, **keywords), name)


@pytest.mark.parametrize("order", [1, in_ci(2)])
def test_the_hardened_aes_falls_only_at_the_second_order(order):
    traces = lb.record(HARDENED, 200, seed=3, setup=lb.Setup(samples=3000))
    result = attack_once(without_secrets(traces), HARDENED, order=order)
    if order == 2:
        assert (result.key, result.verified) == (key_of(traces), True)
        assert result.method == "second-order likelihood"
    else:
        assert (result.key, result.verified) == (None, False)
        assert any("128 of the key's 128 bits are out of" in note for note in result.notes)


@pytest.mark.ci
def test_a_round_key_that_depends_on_the_whole_key_is_said_to_be_out_of_reach():
    result = attack_once(lb.record("aes32", 50, operation="decrypt"), "aes32")
    assert result.verified is False
    assert any("a decryption's first round key" in note for note in result.notes)


@pytest.mark.long
def test_heavy_noise_takes_more_traces_and_tables_of_predictions():
    traces = lb.record("aes32", 6000, seed=5, setup=lb.Setup(noise=40))
    assert not falls(traces[:100], "aes32")
    unverifiable = without_secrets(traces).replace(ciphertext=None)
    assert attack_once(unverifiable, "aes32").key == key_of(traces)


@pytest.mark.ci
def test_a_cluster_gives_the_same_result(tmp_path):
    path = tmp_path / "set.h5"
    traces = lb.record("present80", 2500, path, setup=lb.Setup(noise=15))
    traces = traces.replace(ciphertext=None)  # or the first few traces would settle it
    alone = attack_once(traces, "present80")
    with running_cluster(tmp_path / "cluster") as (client, _), lb.cluster(client):
        spread = attack_once(traces, "present80")
        assert all(jobs_done(client))
    assert spread.to_json() == alone.to_json()


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"firmware": "simon64-96"}, "computes simon64-96"),
        ({"firmware": "speck64-96", "setup": lb.Setup(opt="Os")}, "records another image"),
        ({"model": "from-code", "order": 3}, "orders 1 and 2"),
        ({"model": "from-code", "method": "regression"}, "`method` does not work"),
        ({"model": "from-code", "enumerate_bits": 8}, "`enumerate_bits` does not work"),
        ({"model": "from-code", "operation": "set-key"}, "no input meets the key"),
        ({"model": "from-code", "operation": "sign"}, "Unknown operation"),
        ({"model": "from-code", "key_bytes": 0}, "Give 1 to"),
        ({"model": "speck-rounds", "firmware": "speck64-96"}, "`firmware` is only for"),
        ({"order": 2}, "It does with .*from-code"),
    ],
)
def test_what_cannot_work_is_refused(speck_set, keywords, message):
    with pytest.raises(lb.InputError, match=message):
        lb.cpa(speck_set, **keywords)


def test_a_set_cannot_name_a_file_to_build(speck_set, tmp_path):
    named = speck_set.replace(meta={"variant": str(toy(tmp_path).sources[0])})
    with pytest.raises(lb.InputError, match="Name it with `firmware`"):
        lb.cpa(named, model="from-code")


def test_inputs_that_never_vary_are_refused(speck_set):
    with pytest.raises(lb.InputError, match="the same plaintext"):
        lb.cpa(speck_set.replace(plaintext=np.zeros((150, 8), np.uint8)), model="from-code")
