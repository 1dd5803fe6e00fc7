"""A program written against a release keeps working: the public surface only grows."""

import json
from pathlib import Path

import pytest
from surface import describe_surface

import leakbench as lb

RELEASED = json.loads((Path(__file__).parent / "surface-2f13e5a.json").read_text())
OPEN_ENDED = ("VAR_POSITIONAL", "VAR_KEYWORD")


@pytest.fixture(scope="module")
def current():
    return describe_surface()


def broken_calls(released, current):
    """Why a call that the released parameters accepted could fail with the current ones."""
    problems = []
    by_name = {each["name"]: each for each in current}
    for position, old in enumerate(released):
        if old["kind"] in OPEN_ENDED:
            if old["kind"] not in [each["kind"] for each in current]:
                problems.append(f"{old['name']} is gone")
        elif by_name.get(old["name"]) != old:
            problems.append(f"{old['name']} is gone or has changed")
        elif old["kind"] != "KEYWORD_ONLY" and current.index(old) != position:
            problems.append(f"{old['name']} has moved")
    for new in current:
        if new not in released and new["kind"] not in OPEN_ENDED and "default" not in new:
            problems.append(f"{new['name']} is newly required")
    return problems


def test_names(current):
    assert set(RELEASED["names"]) <= set(current["names"]) <= set(dir(lb))
    assert isinstance(lb.__version__, str)


@pytest.mark.parametrize("name", RELEASED["functions"])
def test_functions(current, name):
    assert broken_calls(RELEASED["functions"][name], current["functions"][name]) == []


@pytest.mark.parametrize("name", RELEASED["classes"])
def test_classes_and_result_fields(current, name):
    released = RELEASED["classes"][name]
    now = current["classes"][name]
    assert set(released["attributes"]) <= set(now["attributes"])
    for method, parameters in released["methods"].items():
        assert broken_calls(parameters, now["methods"][method]) == [], method


@pytest.mark.parametrize("name", RELEASED["commands"])
def test_flags_and_their_defaults(current, name):
    released = RELEASED["commands"][name]
    now = current["commands"][name]
    assert released.keys() <= now.keys()
    # What was required may become optional, as every call still gives it.
    defaults = {flag: default for flag, default in released.items() if default != "required"}
    assert defaults.items() <= now.items()
    assert "required" not in [now[flag] for flag in now.keys() - released.keys()]


@pytest.mark.parametrize("name", RELEASED["headers"])
def test_c_headers(current, name):
    assert set(RELEASED["headers"][name]) <= set(current["headers"][name])


def test_the_keywords_behind_open_ended_arguments():
    inputs = {
        "cipher": "grain128aeadv2",
        "key": "00" * 16,
        "fixed": bytes(12),
        "seed": 3,
        "rng": False,
        "message_bytes": 3,
        "associated_bytes": 2,
    }
    traces = lb.record("grain128aeadv2", 4, plan="tvla", **inputs)
    assert traces["plaintext"].shape == (4, 3)
    assert traces["associated_data"].shape == (4, 2)
    assert not traces["key"].any()
    assert lb.assess("grain128aeadv2", 40, fixed_values=1, **inputs).worst.traces == 40


def test_a_break_is_noticed():
    released = RELEASED["functions"]["record"]
    renamed = [released[0] | {"name": "target"}, *released[1:]]
    swapped = [released[1], released[0], *released[2:]]
    other_default = [each | {"default": "True"} for each in released]
    for changed in (renamed, swapped, other_default, released[:-1]):
        assert broken_calls(released, changed)
