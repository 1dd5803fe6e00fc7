"""A regression suite: the TOML file, expanded into one check for each build."""

import json
from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass, field, fields, replace
from pathlib import Path
from typing import Any

from ...capture import Inputs, Setup
from ...capture.emulator.model_files import get_model, is_file_name
from ...capture.plans import DECRYPT, ENCRYPT, OPERATIONS, SET_KEY, TAGS, TVLA_PLANS
from ...common import plugins
from ...common.errors import InputError, choose, unknown
from ...common.settings import Number, Texts, as_list, checked_values, parse, read_toml
from ...firmware import VARIANTS, Variant, get_board, get_variant
from ...firmware.tools.board import DEFAULT_BOARD
from ..assessment import FIXED_VALUES
from ..controls import Window
from .builds import BuildKeys, builds_of
from .terms import DEFAULTS, KEYS_IN_NAME, Terms, distinct_names

SUITE_VERSION = 1
_ORDERS = (1, 2, 3)


@dataclass(frozen=True)
class Expectations:
    """What must stay true of a build. Each is None unless the suite asks for it.

    A control is a check that must leak or be broken, which shows that the bench can see a leak.
    What an attack "needs" is the median of its traces to disclosure, over its runs.

    Attributes:
        no_leak_in: No test of this many traces shows a leak, up to the check's order. There is a
            test for each plan and each fixed value.
        must_leak_in: A test of this many traces does show one. This makes the check a control.
        survives: Every attack needs more traces than this, for a reason that `survival.py` accepts.
        falls_in: The strongest attack needs at most this many. This too makes it a control.
        max_cycles: One operation takes at most so many cycles.
        constant_time: True if no secret may decide a branch, an address or a count of cycles. False
            if one must be found to, which makes the check a control.
    """

    no_leak_in: int | None = None
    must_leak_in: int | None = None
    survives: int | None = None
    falls_in: int | None = None
    max_cycles: int | None = None
    constant_time: bool | None = None


@dataclass(frozen=True)
class Check:
    """One build of one variant, and what is expected of it.

    Attributes:
        name: Tells the checks apart in tables. It does not depend on their order.
        plans: The TVLA plans that a leakage test goes through.
        fixed_values: How many values of its fixed key or input each plan tries, one test each.
        order: The highest order of leak that decides a leakage test.
        terms: All that it asks, as the baseline records it.
        ignored: The functions that its tests set aside. Attacks see them.
        window: The samples that its leakage tests look at, if not all.
        rows: A file of further inputs for the constant-time check.
        from_code: Whether the attack from code counts among its attacks.
        probing: Whether its leakage tests probe a core's nets, and do not measure power.
    """

    name: str
    variant: Variant
    setup: Setup
    inputs: Inputs
    plans: list[str]
    fixed_values: int
    expects: Expectations
    order: int
    terms: Terms
    ignored: tuple[str, ...] = ()
    window: Window | None = None
    rows: Path | None = None
    from_code: bool = False
    probing: bool = False


@dataclass(frozen=True)
class Suite:
    """A suite file's checks. If the file names its baseline, that baseline must exist."""

    checks: list[Check]
    baseline: Path
    baseline_named: bool
    seed: int
    strict: bool


@dataclass(frozen=True)
class _SuiteKeys:
    """The keys at the top of a suite file."""

    format_version: int = 1
    baseline: str | None = None
    seed: int = 0
    strict: bool = False
    plugins: str | list[str] | None = None
    defaults: dict[str, Any] = field(default_factory=dict)
    check: dict[str, Any] | list[dict[str, Any]] = field(default_factory=list)


@dataclass(frozen=True)
class _BenchKeys:
    """The keys of a check that go to `Setup` under the same names."""

    bench: str | None = None
    board: str | None = None
    protocol: str | None = None
    noise: Number | None = None
    power_model: str | None = None
    nets: str | None = None
    timing: str | None = None
    liberty: str | None = None
    samples: int | None = None
    samples_per_cycle: int | None = None
    scope: str | None = None
    target: str | None = None
    scope_settings: dict[str, Any] | None = None
    gain: Number | None = None
    batch: bool | None = None
    settle: int | None = None
    bitstream: str | None = None
    bench_settings: dict[str, Any] | None = None


@dataclass(frozen=True)
class _CheckKeys(BuildKeys, _BenchKeys, Expectations):
    """All the keys of a [[check]], and of [defaults]."""

    variant: Texts | None = None
    plans: Texts = "tvla-key"
    fixed_values: int = FIXED_VALUES
    order: int = 1
    rng: str | None = None
    cipher: str | None = None
    message_bytes: int | None = None
    associated_bytes: int = 0
    operation: Texts | None = None
    tags: str | None = None
    ignore: str | list[str] | None = None
    window: list[int] | None = None
    inputs: str | None = None
    from_code: bool = False
    probing: bool | None = None


@dataclass(frozen=True, kw_only=True)
class _RecordedKeys(_CheckKeys):
    """The keys of a check's terms in a baseline."""

    build: str
    countermeasures: list[str] | None = None


def read_suite(path: Path) -> Suite:
    """Read a suite, load its plugins, and expand its lists into one check for each build."""
    table = read_toml(path)
    # Before the keys are checked, since a newer suite may well have keys that we lack.
    version = table.get("format_version")
    if isinstance(version, int) and version > SUITE_VERSION:
        raise InputError(f"{path.name} is for a newer leakbench. Upgrade leakbench.")
    top = parse(table, _SuiteKeys, path.name)
    if not top.check:
        raise InputError(f"{path.name} has no [[check]]. docs/gate.md has an example.")
    for plugin in as_list(top.plugins):
        plugins.load(plugin, path.parent)

    defaults = checked_values(top.defaults, _CheckKeys, f"[defaults] of {path.name}")
    check_tables = top.check if isinstance(top.check, list) else [top.check]
    checks = []
    for number, check_table in enumerate(check_tables, 1):
        where = f"check {number} of {path.name}"
        keys = parse(defaults | check_table, _CheckKeys, where)
        operations = as_list(keys.operation or ENCRYPT)
        for operation in _choices(operations, OPERATIONS, f"operation in {where}:"):
            # Encryption goes unnamed, so that naming it makes no new check.
            named = None if operation == ENCRYPT else operation
            checks.extend(_expand(replace(keys, operation=named), path.parent, where))
    return Suite(
        checks=_with_unique_names(checks),
        baseline=path.parent / (top.baseline or f"{path.stem}.baseline.json"),
        baseline_named=top.baseline is not None,
        seed=top.seed,
        strict=top.strict,
    )


def check_terms(terms: Terms, name: str) -> None:
    """Refuse recorded terms that no suite could have given."""
    keys = parse(terms, _RecordedKeys, f"what {name} asked")
    _expectations(keys, f"what {name} asked")


def _with_unique_names(checks: list[Check]) -> list[Check]:
    """Checks that share a name are told apart by what they ask."""
    renamed = list(checks)
    for shared_name in {check.name for check in checks}:
        places = [place for place, check in enumerate(checks) if check.name == shared_name]
        names = distinct_names(shared_name, [checks[place].terms for place in places])
        for place, name in zip(places, names, strict=True):
            renamed[place] = replace(checks[place], name=name)
    return renamed


def _expand(keys: _CheckKeys, folder: Path, where: str) -> Iterator[Check]:
    """A check for each combination of a table's variants, compilers and optimisation levels."""
    expects = _expectations(keys, where)
    plans = _choices(as_list(keys.plans), TVLA_PLANS, f"plans in {where}:")
    setup = _setup(keys, folder)
    keys = replace(keys, bench=setup.bench)  # which a scope or a target implies
    inputs = _inputs(keys, where)
    details = [f"{key}={value}" for key, value in _given(keys, KEYS_IN_NAME).items()]
    if keys.probing:
        details.append("probing")

    for variant_name in as_list(keys.variant):
        variant = _find_variant(variant_name, folder, keys.cipher)
        for each in builds_of(variant, setup, keys, folder, where):
            build = " ".join([variant.name, *each.words])
            subject = {"build": build, "variant": Path(variant_name).as_posix()}
            yield Check(
                name=" ".join([build, *details]),
                variant=each.variant,
                setup=each.setup,
                inputs=inputs,
                plans=plans,
                fixed_values=keys.fixed_values,
                expects=expects,
                order=keys.order,
                terms=subject | _terms(keys, expects, variant),
                ignored=tuple(as_list(keys.ignore)),
                window=Window.of(keys.window),
                rows=None if keys.inputs is None else folder / keys.inputs,
                from_code=_uses_code(keys),
                probing=_uses_probes(keys, variant, where),
            )


def _uses_code(keys: _CheckKeys) -> bool:
    """A check without attacks ignores the key, so that it may stand in [defaults]."""
    return keys.from_code and bool(keys.survives or keys.falls_in)


def _uses_probes(keys: _CheckKeys, variant: Variant, where: str) -> bool:
    if keys.probing and not variant.hardware:
        raise InputError(f"In {where}, probing needs a core, and {variant.name} is firmware.")
    has_test = keys.no_leak_in or keys.must_leak_in
    if keys.probing and (not has_test or keys.survives or keys.order != 1):
        raise InputError(
            f"In {where}, probing goes with no_leak_in or must_leak_in, at order 1. Give survives "
            "a check of its own."
        )
    return bool(keys.probing)


def _terms(keys: _CheckKeys, expects: Expectations, variant: Variant) -> Terms:
    """A check's expectations, and the settings that bear on them."""
    settings = [each.name for each in fields(_BenchKeys)]
    settings += ["rng", "cipher", "message_bytes", "associated_bytes", "operation", "window"]
    settings.append("probing")
    terms = _given(keys, [*asdict(expects), *settings])
    if expects.no_leak_in or expects.must_leak_in:
        terms["plans"] = sorted(set(as_list(keys.plans)))
    if expects.no_leak_in or expects.must_leak_in or expects.survives:
        terms |= _given(keys, ["fixed_values", "order"])
    if expects.constant_time is not None:
        terms |= _given(keys, ["inputs"])
    if not (variant.hardware or variant.prebuilt):
        terms |= _given(keys, ["cflags", "ldflags", "libraries"])
    if keys.operation == DECRYPT:
        terms |= _given(keys, ["tags"])
    if keys.ignore:
        terms["ignore"] = sorted(set(as_list(keys.ignore)))
    if keys.from_code and (expects.survives or expects.falls_in):
        terms["from_code"] = True
    if expects.survives:  # its countermeasures choose the attacks
        terms["countermeasures"] = sorted(variant.countermeasures)
    terms = {key: value for key, value in terms.items() if value != DEFAULTS.get(key)}
    return json.loads(json.dumps(terms, default=str))  # as a baseline would give them back


def _given(keys: _CheckKeys, names: Iterable[str]) -> dict[str, Any]:
    """Those of the named keys that the suite gives."""
    return {name: getattr(keys, name) for name in names if getattr(keys, name) is not None}


def _expectations(keys: _CheckKeys, where: str) -> Expectations:
    names = [each.name for each in fields(Expectations)]
    expected = _given(keys, names)
    counts = [count for name, count in expected.items() if name != "constant_time"]
    if keys.variant is None or not expected:
        raise InputError(f"{where} needs a variant and at least one of: {', '.join(names)}.")
    if min(counts, default=1) < 1 or keys.fixed_values < 1:
        raise InputError(f"In {where}, counts must be positive.")
    if keys.order not in _ORDERS:
        raise InputError(f"In {where}, order is {keys.order}. The t-test has orders 1, 2 and 3.")
    if keys.no_leak_in and keys.must_leak_in:
        raise InputError(f"In {where}, no_leak_in excludes must_leak_in. Keep one of them.")
    if keys.inputs is not None and keys.constant_time is None:
        raise InputError(f"In {where}, inputs is only for constant_time. Leave it out.")
    if keys.operation == SET_KEY and (keys.survives or keys.falls_in):
        raise InputError(f"In {where}, no attack applies to {SET_KEY}. Use no_leak_in.")
    return Expectations(**expected)


def _choices(values: list[str], known: Iterable[str], what: str) -> list[str]:
    for value in values:
        if value not in known:
            raise unknown(what, value, known)
    return values


def _setup(keys: _CheckKeys, folder: Path) -> Setup:
    settings = _given(keys, [each.name for each in fields(_BenchKeys)])
    if keys.bitstream is not None:
        settings["bitstream"] = folder / keys.bitstream
    if keys.liberty is not None:
        settings["liberty"] = folder / keys.liberty
    if keys.power_model is not None:
        if is_file_name(keys.power_model):
            settings["power_model"] = folder / keys.power_model
        get_model(settings["power_model"], get_board(DEFAULT_BOARD))  # so that it fails early
    return Setup(**settings)


def _inputs(keys: _CheckKeys, where: str) -> Inputs:
    rng = "on" if keys.rng is None else keys.rng
    [operation] = as_list(keys.operation or ENCRYPT)
    _choices(as_list(keys.tags), TAGS, f"tags in {where}:")
    return Inputs(
        cipher=keys.cipher,
        rng=choose(f"rng in {where}:", rng, {"on": True, "off": False}),
        message_bytes=keys.message_bytes,
        associated_bytes=keys.associated_bytes,
        operation=operation,
        tags=keys.tags if operation == DECRYPT else None,
    )


def _find_variant(name: str, folder: Path, cipher: str | None) -> Variant:
    """A variant by name, or by its path from the suite's folder."""
    looks_like_path = (folder / name).exists() or Path(name).suffix
    if name not in VARIANTS and looks_like_path:
        variant = get_variant(folder / name, cipher)
    else:
        variant = get_variant(name)
    variant.cipher(cipher)  # so that a wrong cipher fails before any check has run
    return variant
