"""The user's own scope settings, from a file and from flags."""

from virtual_lab import bench_flags

import leakbench as lb

CAPTURE = ["capture", "aes32", "-o", "set.h5", *bench_flags("husky"), "--json"]


def test_scope_settings_and_resuming(cli, tmp_path):
    (tmp_path / "scope.toml").write_text("[adc]\noffset = 40\n[clock]\nclkgen_freq = 10e6\n")
    settings = ["--scope-config", "scope.toml", "--scope-set", "adc.bits_per_sample=8"]
    first = cli(*CAPTURE, "-n", 10, *settings).json
    assert first["meta"]["adc_bits"] == 8
    [cost] = lb.cost("aes32", setup=lb.Setup(power_model="basic")).variants  # the virtual target's
    assert first["samples"] == 4 * cost.cycles - 40
    resumed = cli(*CAPTURE, "-n", 20, "--resume", *settings).json
    assert resumed["traces"] == 20


def test_a_misspelt_name_gets_a_hint(cli):
    failure = cli(*CAPTURE, "-n", 1, "--scope-set", "adc.ofset=1", status=2)
    assert "Did you mean 'offset'" in failure.err


def test_a_value_that_the_scope_refuses(cli):
    failure = cli(*CAPTURE, "-n", 1, "--scope-set", "adc.presamples=3", status=2)
    assert "refuses" in failure.err
