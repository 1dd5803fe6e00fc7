"""A regression suite: the TOML file, expanded into one check for each build."""

import itertools
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from ..capture import Setup
from ..common.errors import InputError, choose, unknown
from ..common.settings import checked, read_toml
from ..firmware import VARIANTS, Variant, get_board, get_variant
from ..firmware.toolchain import COMPILERS, OPTIMISATIONS
from .assessment import FIXED_VALUES

SUITE_VERSION = 1
_EXPECTATIONS = {
    "no_leak_in": int,
    "must_leak_in": int,
    "survives": int,
    "falls_in": int,
    "max_cycles": int,
}
_SETUP = {
    "bench": str, "board": str, "protocol": str, "noise": float, "nets": str, "samples": int,
    "samples_per_cycle": int, "scope": str, "scope_settings": dict, "gain": float, "batch": bool,
    "settle": int, "bitstream": str,
}  # fmt: skip
_INPUTS = {"cipher": str, "message_bytes": int, "associated_bytes": int}
_KEYS = {
    "variant": [str], "cc": [str], "opt": [str], "rng": str, "plans": [str], "fixed_values": int,
    **_EXPECTATIONS, **_SETUP, **_INPUTS,
}  # fmt: skip
_TOP = {"format_version": int, "baseline": str, "seed": int, "defaults": dict, "check": [dict]}


@dataclass(frozen=True)
class Check:
    """`name` tells builds apart, in tables and in the baseline."""

    name: str
    variant: Variant
    setup: Setup
    inputs: dict[str, Any]
    plans: list[str]
    fixed_values: int
    expects: dict[str, int]


@dataclass(frozen=True)
class Suite:
    checks: list[Check]
    baseline: Path
    baseline_named: bool
    seed: int


def read_suite(path: Path) -> Suite:
    top = checked(read_toml(path), _TOP, path.name)
    if top.get("format_version", 1) > SUITE_VERSION:
        raise InputError(f"{path.name} is for a newer leakbench. Upgrade leakbench.")
    if "check" not in top:
        raise InputError(f"{path.name} has no [[check]]. docs/gate.md has an example.")
    defaults, checks = checked(top.get("defaults", {}), _KEYS, f"[defaults] of {path.name}"), {}
    for number, table in enumerate(top["check"], 1):
        where = f"check {number} of {path.name}"
        for check in _expand(defaults | checked(table, _KEYS, where), path.parent, where):
            name, repeat = check.name, itertools.count(2)
            while name in checks:
                name = f"{check.name} ({next(repeat)})"
            checks[name] = replace(check, name=name)
    baseline = path.parent / top.get("baseline", f"{path.stem}.baseline.json")
    return Suite(list(checks.values()), baseline, "baseline" in top, top.get("seed", 0))


def _expand(given: dict[str, Any], folder: Path, where: str) -> list[Check]:
    expects = {name: given[name] for name in _EXPECTATIONS if name in given}
    if "variant" not in given or not expects:
        raise InputError(
            f"{where} needs a variant and at least one of: {', '.join(_EXPECTATIONS)}."
        )
    if (
        min(*expects.values(), given.get("fixed_values", 1)) < 1
        or {"no_leak_in", "must_leak_in"} <= expects.keys()
    ):
        raise InputError(
            f"In {where}, counts must be positive, and no_leak_in excludes must_leak_in."
        )
    known = {"cc": COMPILERS, "opt": OPTIMISATIONS, "plans": ("tvla-key", "tvla")}
    given = given | ({"opt": [each.lstrip("-") for each in given["opt"]]} if "opt" in given else {})
    for key, names in known.items():
        for value in set(given.get(key, ())) - set(names):
            raise unknown(f"{key} in {where}:", value, names)
    settings = {name: given[name] for name in _SETUP if name in given}
    settings |= {"bitstream": folder / given["bitstream"]} if "bitstream" in given else {}
    inputs = {name: given[name] for name in _INPUTS if name in given}
    inputs["rng"] = choose(f"rng in {where}:", given.get("rng", "on"), {"on": True, "off": False})
    shown = ("cipher", "board", "bench", "noise", "nets", "rng", "message_bytes")
    details = [f"{name}={given[name]}" for name in shown if name in given]
    checks = []
    for name in given["variant"]:
        own = name not in VARIANTS and ((folder / name).exists() or Path(name).suffix)
        variant = get_variant(folder / name if own else name, given.get("cipher"))
        variant.cipher(given.get("cipher"))
        compiled = not variant.hardware and not variant.prebuilt
        if compiled and "board" in given:
            get_board(given["board"])
        for cc, opt in (
            itertools.product(given.get("cc", ["clang"]), given.get("opt", ["O2"]))
            if compiled
            else [("clang", "O2")]
        ):
            title = " ".join([variant.name, *([cc, opt] * compiled), *details])
            plans, values = (
                given.get("plans", ["tvla-key"]),
                given.get("fixed_values", FIXED_VALUES),
            )
            checks.append(
                Check(
                    title,
                    variant,
                    Setup(cc=cc, opt=opt, **settings),
                    inputs,
                    plans,
                    values,
                    expects,
                )
            )
    return checks
