"""Which attacks an evaluation tries and when, what it says meanwhile, and what Ctrl-C leaves."""

import json

import pytest
from support.code_attacks import DELAYED_SOURCE, own_code, toy

import leakbench as lb
from leakbench.capture import Inputs
from leakbench.evaluation import trials
from leakbench.evaluation.attempts import attack_name
from leakbench.evaluation.gate import regress as gate
from leakbench.evaluation.gate.terms import changes
from leakbench.evaluation.recipes import attacks_for, slow_recipes
from leakbench.evaluation.strategies import attack_variant
from leakbench.firmware.tools.description import read_description


def press_ctrl_c(*_, **__):
    raise KeyboardInterrupt


def slow_for(variant, traces):
    attacks = attacks_for(variant, variant.cipher(), "encrypt").quick
    return list(slow_recipes(variant, attacks, traces, everywhere=False))


def test_saying_none_spares_the_attacks_on_countermeasures(tmp_path, aes_set):
    (tmp_path / "aes.c").write_text("")
    (tmp_path / "open.toml").write_text('cipher = "aes128"')
    (tmp_path / "none.toml").write_text('cipher = "aes128"\ncountermeasures = "none"')
    assert slow_for(read_description(tmp_path / "open.toml"), aes_set)[-1].order == 2
    assert slow_for(read_description(tmp_path / "none.toml"), aes_set) == []
    with pytest.raises(lb.InputError, match="`none` beside other"):
        toy(tmp_path, countermeasures=("none", "masking"))


@pytest.mark.long
def test_no_slow_search_follows_when_templates_have_the_key():
    image = lb.build("aes8")
    ready = lb.Variant("ready", ("aes128",), (image.elf,))
    attempts = attack_variant(ready, 32, lb.Setup(noise=4), Inputs(), band=False)
    assert attempts.unprofiled.traces_to_disclosure is None
    assert (attempts.strongest.method, attempts.strongest.verified) == ("templates", True)
    assert not any("second-order" in attack_name(result) for result in attempts.results)
    assert "were left out" in attempts.notes[0]


@pytest.mark.ci
def test_the_attack_from_code_is_reported_apart_and_as_it_comes(cli):
    done = cli("cost", "speck64-96", "--attack", "-n", 300, "--json")
    [found] = done.json["variants"]
    assert found["from_code_attack"] == "from-code, likelihood"
    assert found["from_code_traces_to_disclosure"] < 150
    assert found["attack"].startswith("speck-rounds")
    assert done.err.index("speck64-96: speck-rounds") < done.err.index("speck64-96: from-code")


@pytest.mark.long
def test_an_evaluation_without_a_cipher_recovers_the_key(tmp_path):
    key = bytes(range(50, 62)).hex()
    found = lb.evaluate(toy(tmp_path), tmp_path, n=300, key=key, message_bytes=8).to_json()
    assert (found["key"], found["verified"], found["attacks"]) == (key, True, [])
    assert found["from_code"][0]["band"]["experiments"] == 8
    assert "Key recovery from the code" in (tmp_path / "report.html").read_text()


def test_ctrl_c_keeps_an_evaluations_attacks(cli, monkeypatch, tmp_path):
    monkeypatch.setattr(trials.Tries, "templates", press_ctrl_c)
    done = cli("evaluate", "aes32", "-n", 400, "-o", "out", "--json", status=130)
    assert done.json == json.loads((tmp_path / "out/result.json").read_text())
    assert (done.json["interrupted"], done.json["verdict"]) == (True, "leak")
    assert done.json["verified"] is True
    assert "aes-first-round, correlation" in (tmp_path / "out/report.html").read_text()


def test_an_interrupted_evaluation_never_passes(monkeypatch):
    monkeypatch.setattr(trials.Tries, "templates", press_ctrl_c)
    with pytest.raises(KeyboardInterrupt) as caught:
        lb.evaluate("aes32", n=32)
    assert caught.value.result.verdict == "inconclusive"
    assert "more than 32" in str(caught.value.result)


def test_ctrl_c_keeps_the_costs(cli, monkeypatch, tmp_path):
    monkeypatch.setattr(trials.Tries, "templates", press_ctrl_c)
    words = ("cost", "aes32", "aes8", "--attack", "-n", 400, "-o", "out", "--json")
    found = cli(*words, status=130).json
    [aes32] = found["variants"]
    assert aes32["attack"].endswith("correlation")
    assert "Interrupted after 1 of 2 variants" in found["notes"][-1]
    assert (tmp_path / "out/cost.csv").read_text().count("\n") == 2


def test_ctrl_c_keeps_a_gates_checks_as_a_failed_run(cli, monkeypatch, tmp_path):
    check = "[[check]]\nvariant = '{}'\nmax_cycles = 100000\n"
    (tmp_path / "leakbench.toml").write_text(check.format("aes32") + check.format("aes8"))
    steps = iter([gate.gather_evidence, press_ctrl_c])
    monkeypatch.setattr(gate, "gather_evidence", lambda *arguments: next(steps)(*arguments))
    found = cli("regress", "--update", "-o", "out", "--json", status=130).json
    assert (found["passed"], len(found["checks"])) == (False, 1)
    assert "only 1 of the suite's 2 checks ran" in (tmp_path / "out/junit.xml").read_text()
    assert not (tmp_path / "leakbench.baseline.json").exists()


def run_gate(tmp_path, check):
    (tmp_path / "suite.toml").write_text(f"[[check]]\n{check}")
    [outcome] = lb.regress(tmp_path / "suite.toml").outcomes
    return outcome


@pytest.mark.ci
def test_it_decides_survives_only_where_a_check_asks(tmp_path):
    check = "variant = 'aes32-ttable'\nsurvives = 20\n"
    passed = run_gate(tmp_path, check)
    assert passed.failures == []
    assert "attacks that know the code" in passed.not_covered
    [failure] = run_gate(tmp_path, check + "from_code = true").failures
    assert "must survive 20 traces" in failure
    assert "from-code" in failure


@pytest.mark.long
def test_a_check_that_asks_can_pass_without_a_cipher(tmp_path):
    source = toy(tmp_path).sources[0].name
    check = f"variant = '{source}'\ncipher = 'none'\nmessage_bytes = 8\nfrom_code = true\n"
    outcome = run_gate(tmp_path, check + "survives = 2\nfalls_in = 500")
    assert outcome.failures == []
    assert "attacks that know the code" not in outcome.not_covered


@pytest.mark.ci
def test_an_attack_that_was_bound_to_fail_earns_no_pass(tmp_path):
    own_code(tmp_path, DELAYED_SOURCE)
    description = 'sources = "own.c"\ncipher = "none"\ncountermeasures = "delays"'
    (tmp_path / "own.toml").write_text(description)
    [failure] = run_gate(
        tmp_path, "variant = 'own.toml'\nfrom_code = true\nsurvives = 100"
    ).failures
    assert failure.startswith("Inconclusive")
    assert "cannot reach 128 key bits" in failure


@pytest.mark.ci
def test_a_core_that_falls_from_code_does_not_survive(tmp_path):
    check = "variant = 'gift-cofb-rtl'\nnoise = 0.1\nsurvives = 1000\nfrom_code = true"
    [failure] = run_gate(tmp_path, check).failures
    assert "from-code" in failure
    assert not failure.startswith("Inconclusive")


@pytest.mark.parametrize(
    ("before", "after", "weaker"),
    [
        ({"from_code": True}, {}, True),
        ({}, {"from_code": True}, False),
        ({"countermeasures": []}, {"countermeasures": ["none"]}, True),
        ({"countermeasures": ["none"]}, {"countermeasures": []}, False),
    ],
)
def test_fewer_attacks_are_a_weaker_check(before, after, weaker):
    [change] = changes({"survives": 9} | before, {"survives": 9} | after)
    assert change.weaker is weaker
