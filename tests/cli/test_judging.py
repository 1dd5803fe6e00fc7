"""The commands that judge variants, and the reports that they write."""

import csv
import io
import json
import os
import re
import shutil
import subprocess

import pytest
from conftest import ROOT, in_ci, needs

import leakbench as lb
from leakbench.firmware import VARIANTS

UNPROTECTED = [
    name
    for name, variant in VARIANTS.items()
    if variant.cipher().has_reference
    and not variant.countermeasures
    and "grain128aead-" not in name
]


@pytest.mark.ci
def test_cost(cli, tmp_path):
    names = ["aes32", "ascon-aead128", "present-rtl"]
    aes, ascon, core = cli("cost", *names, "-o", "out", "--json").json["variants"]
    assert aes["cycles"] == lb.record("aes32", 1).samples
    assert 512 < aes["flash"] < 3000
    assert aes["ram"] == aes["static_ram"] + aes["stack"]
    assert aes["static_ram"] == 244
    assert aes["stack"] > 16
    assert list(ascon["by_length"]) == ["0", "16", "128", "1024"]
    assert core["area_ge"] > 8 * (64 + 128)
    assert 64 < core["luts"] < 1000
    assert core["critical_path_from"] != core["critical_path_to"]
    rows = csv.DictReader(io.StringIO((tmp_path / "out/cost.csv").read_text()))
    assert [row["name"] for row in rows] == names

    in_the_lab = ["--bench", "chipwhisperer", "--scope", "virtual-husky"]
    [timed] = cli("cost", "aes32", *in_the_lab, "--json").json["variants"]
    as_the_virtual_target = lb.Setup(power_model="basic")
    assert timed["cycles"] == lb.record("aes32", 1, setup=as_the_virtual_target).samples
    assert "trigger count" in timed["cycles_from"]

    [attacked] = cli("cost", "speck64-96", "--attack", "--json").json["variants"]
    assert attacked["traces_to_disclosure"] < 1000


@pytest.mark.parametrize(
    "name",
    [
        "aes32",
        in_ci("present80"),
        in_ci("present-rtl"),
        pytest.param("aes32-rtl", marks=pytest.mark.long),
        pytest.param("aes128-gcm", marks=pytest.mark.long),
    ],
)
def test_evaluate(cli, tmp_path, name):
    printed = cli("evaluate", name, "-o", "out", "--json").json
    assert printed == json.loads((tmp_path / "out/result.json").read_text())
    assert printed["verified"]
    assert printed["verdict"] == "leak"
    assert printed["cpa"]["band"]
    report = (tmp_path / "out/report.html").read_text()
    assert printed["key"] in report
    assert "This is simulation" in report
    assert not re.search(r"https?:|<script|<link", report)


@pytest.mark.long
@pytest.mark.parametrize("name", UNPROTECTED)
def test_evaluate_breaks_every_unprotected_variant(name):
    evaluation = lb.evaluate(name)
    assert evaluation.cpa.verified if evaluation.cpa else VARIANTS[name].hardware
    assert evaluation.from_code[0].verified


def as_a_browser_reads_it(page, profile_folder):
    command = [
        "chromium",
        "--headless",
        "--no-first-run",
        "--disable-background-networking",
        "--disable-component-update",
        "--disable-sync",
        f"--user-data-dir={profile_folder}",
        "--dump-dom",
    ]
    if os.geteuid() == 0:
        command.append("--no-sandbox")
    command.append(page.as_uri())
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


@pytest.mark.ci
def test_names_stay_text(cli, tmp_path):
    needs("chromium")
    name = "=<img src=x onerror=alert(1)>$x^$|"
    shutil.copy(ROOT / "examples/own-aes/aes.c", tmp_path / f"{name}.c")
    cli("evaluate", f"{name}.c", "-n", 300, "-o", "out")
    suite = f'[[check]]\nvariant = "{name}.c"\nno_leak_in = 300\nfalls_in = 300\n'
    (tmp_path / "leakbench.toml").write_text(suite)
    cli("regress", "-o", "gate", status=1)
    for folder in ("out", "gate"):
        page = as_a_browser_reads_it(tmp_path / folder / "report.html", tmp_path / "browser")
        assert "&lt;img src=x" in page
        image_sources = re.findall(r'<img[^>]* src="([^"]*)', page)
        assert all(source.startswith("data:") for source in image_sources)
    assert r"\<img" in (tmp_path / "gate/summary.md").read_text()
    [row] = csv.DictReader(io.StringIO(cli("cost", f"{name}.c", "--csv").out))
    assert row["name"] == "'" + name
