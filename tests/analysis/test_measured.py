"""Analyses of other people's measured traces, against the values published with them."""

import numpy as np
import pytest

import leakbench as lb

CHIPWHISPERER_KEY = "2b7e151628aed2a6abf7158809cf4f3c"


def test_chipwhisperer_tutorial(data, isa):
    result = lb.cpa(data / "traces/cw_tutorial_b5/Tutorial_B5.cwp", experiments=0)
    assert result.key == CHIPWHISPERER_KEY
    assert result.verified is True
    assert result.traces_to_disclosure == 34
    peaks = [round(part.score, 3) for part in result.parts]
    assert min(peaks) == 0.777
    assert max(peaks) == 0.915


def test_jitter(data, cli):
    attack = ["cpa", data / "traces/cw_jitter/jittertime.cwp", "--experiments", 0, "--json"]
    assert cli(*attack).json["curve"][-1]["key_bytes"] == 0
    assert cli(*attack, "--align").json["key"] == CHIPWHISPERER_KEY
    assert cli(*attack, "--align-window", "700:1500").json["traces_to_disclosure"] == 33


def test_numpy_files_with_no_key(data):
    traces = lb.load(data / "traces/coastalwhite")
    key = b"H4ck3rm4n-l33t42"
    result = lb.cpa(traces)
    assert result.key == key.hex()
    assert result.verified is None
    assert result.curve == []
    assert lb.cpa(traces.replace(key=key), experiments=0).traces_to_disclosure == 36


@pytest.mark.ci
def test_dpa_contest(data):
    result = lb.cpa(
        data / "traces/dpa_contest_v2/dpa_v2_cpa_e2e.ets",
        model="aes-last-round",
        steps=15_000,
        experiments=0,
    )
    assert result.key == "0000000000000003243f6a8885a308d3"
    assert result.attacked_key == "539fb188407e2b3f2d5a245f50febee1"
    assert result.verified is True
    assert result.traces_to_disclosure == 10_678


def test_two_classes(data, cli):
    folder = data / "traces/cw_lab3_1_two_class"
    source = [folder / "lab3_1_traces.npy", "--plaintext", folder / "lab3_1_textin.npy"]
    reply = cli("tvla", *source, "--by", "plaintext[0]=0", "--check", "--json", status=1)
    [first_order] = reply.json["orders"]
    assert round(first_order["max_t"], 2) == 53.86
    assert first_order["sample"] == 1017
    assert first_order["samples_over_4_5"] == 66


def test_opentitan(data, cli):
    path = data / "traces/opentitan/aes_128_ecb_static.zip"
    traces = lb.load(path)
    assert traces["traces"].shape == (100, 1200)
    assert traces["traces"].sum() == 248_884_215
    assert "cannot work" in cli("cpa", path, status=2).err  # the plaintext never changes

    even_against_odd = lb.tvla(traces.replace(group=np.arange(100) % 2))
    assert round(even_against_odd.orders[0].max_t, 2) == 2.12
    assert even_against_odd.verdict == "inconclusive"
