"""The costs of several variants: as tables, CSV, JSON and a plot."""

from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, field, fields
from typing import Any

from ...analysis.display import frames, pictures
from ...analysis.display.result import RESULT_VERSION, Result
from ...analysis.display.tables import table
from ...common.files import PathLike
from ..report.cost_plot import CostPoint, plot_against_cycles
from ..report.output import write_folder
from ..report.wording import disclosure_text, marked_title
from .record import LENGTHS, Cost, at_usual_length

FILES = ("cost.csv", "cost.json", "cost.png")
_FIELDS = [each.name for each in fields(Cost) if each.name != "by_length"]
_CSV_FIELDS = _FIELDS[: _FIELDS.index("from_code_traces_to_disclosure")]
_LAST_CSV_FIELDS = _FIELDS[len(_CSV_FIELDS) :]
"""These follow the lengths, so that no column of an earlier release moves."""


@dataclass(frozen=True)
class Costs(Result):
    """What `cost` found. In its table, `by_length` becomes columns such as `encrypt_128`.

    Attributes:
        variants: The figures of each variant, in the order in which they were named.
        remarks: What was left out, such as attacks that could not run.
    """

    variants: list[Cost]
    remarks: list[str] = field(default_factory=list)

    def to_json(self) -> dict[str, Any]:
        """Each variant's figures as plain values. Those that do not apply are left out."""
        variants = [cost_as_json(cost) for cost in self.variants]
        return {"format_version": RESULT_VERSION, "variants": variants, "notes": self._notes}

    def _tables(self) -> frames.Tables:
        titles = list(_CSV_FIELDS)
        for length in LENGTHS:
            titles += [f"encrypt_{length}", f"decrypt_{length}"]
        titles += _LAST_CSV_FIELDS
        records = [dict(zip(titles, _csv_row(cost), strict=True)) for cost in self.variants]
        return {"variants": lambda: frames.from_records(records, titles)}

    def __str__(self) -> str:
        firmware = [cost for cost in self.variants if cost.area_ge is None]
        cores = [cost for cost in self.variants if cost.area_ge is not None]
        with_lengths = [cost for cost in self.variants if len(cost.by_length) > 1]
        blocks = []
        if firmware:
            blocks.append(self._table(firmware, _firmware_cells))
        if cores:
            blocks.append(self._table(cores, _core_cells))
        if timed := [cost for cost in cores if cost.cell_library]:
            blocks.append(_table_of([_physical_cells(cost) for cost in timed]))
            blocks.append(_table_of([_path_cells(cost) for cost in timed], left=3))
        if with_lengths:
            blocks.append(_table_of([_length_cells(cost) for cost in with_lengths]))
        counters = " and ".join(sorted({cost.cycles_from for cost in self.variants}))
        blocks.append(
            f"Cycles for one block or 16 bytes, from {counters}. "
            "These figures are simulated, except cycles that a real scope counted."
        )
        return "\n\n".join(blocks + self._notes)

    def plot(self, ax: Any = None) -> Any:
        """Plot traces to disclosure against cycles or, without attacks, size against cycles.

        Args:
            ax: The Matplotlib axis to draw on. By default a new one is made.

        Returns:
            The axis.
        """
        if self._attacked:
            title = "Protection against cost"
            y_label = "traces to disclosure"
            points = [_protection_point(cost) for cost in self.variants]
        else:
            title = "Size against speed"
            y_label = "flash in bytes, or area in GE"
            points = [_size_point(cost) for cost in self.variants]
        title = marked_title(title, simulated=all(cost.simulated for cost in self.variants))
        return plot_against_cycles(ax, title, y_label, points)

    def save(self, folder: PathLike, *, force: bool = False) -> None:
        """Write `cost.csv`, `cost.json` and `cost.png`.

        Args:
            folder: Where to write them. It is made if need be.
            force: Replace files of these names.
        """
        contents = (self.to_csv(), self.to_json(), pictures.render(self.plot, "png"))
        write_folder(folder, FILES, contents, force)

    @property
    def _attacked(self) -> bool:
        return any(cost.attack or cost.from_code_attack for cost in self.variants)

    @property
    def _notes(self) -> list[str]:
        notes = [
            f"The RAM of {cost.name} is unknown, as an Intel HEX file does not tell it. "
            "Its ELF does."
            for cost in self.variants
            if cost.flash is not None and cost.ram is None
        ]
        for library in sorted({cost.cell_library for cost in self.variants if cost.cell_library}):
            notes.append(
                f"A core's delay and energy are those of two-input gates from {library}, without "
                "wires or set-up time. Its LUTs are Yosys's mapping for the Artix-7."
            )
        if any(cost.from_code_attack for cost in self.variants):
            notes.append(
                "`From code` is the traces to disclosure of a worst case: an attack that knows the "
                "code and how it leaks. The other attacks know only the cipher."
            )
        if any(_withstood_an_attack(cost) for cost in self.variants):
            notes.append(
                "Where the key did not fall, that shows only that these attacks failed: their "
                "leakage models may not fit. A gate's `survives` tests whether they could have "
                "worked."
            )
        return notes + self.remarks

    def _table(self, costs: list[Cost], cells_of: Callable[[Cost], dict[str, str]]) -> str:
        """A row for each of these costs, which ends in its traces to disclosure after attacks."""
        rows = []
        for cost in costs:
            cells = cells_of(cost)
            if self._attacked:
                cells["traces to disclosure"] = blind_disclosure_text(cost)
            if any(each.from_code_attack for each in costs):
                cells["from code"] = code_disclosure_text(cost)
            rows.append(cells)
        return _table_of(rows)


def cost_as_json(cost: Cost) -> dict[str, Any]:
    """The figures that apply to a variant."""
    return {name: value for name, value in asdict(cost).items() if value is not None}


def blind_disclosure_text(cost: Cost) -> str:
    """The traces that the attacks needed which do not know the code, for a table."""
    return disclosure_text(cost.traces_to_disclosure, cost.attack_traces if cost.attack else None)


def code_disclosure_text(cost: Cost) -> str:
    """The same for the attack from code."""
    tried = cost.attack_traces if cost.from_code_attack else None
    return disclosure_text(cost.from_code_traces_to_disclosure, tried)


def _withstood_an_attack(cost: Cost) -> bool:
    if cost.attack and not cost.traces_to_disclosure:
        return True
    return bool(cost.from_code_attack) and not cost.from_code_traces_to_disclosure


def _table_of(rows: Sequence[dict[str, str]], left: int = 1) -> str:
    """A table from rows whose cells are keyed by their column's title."""
    return table(list(rows[0]), [list(cells.values()) for cells in rows], left=left)


def _number(value: float | None, digits: int = 0) -> str:
    return "-" if value is None else f"{value:,.{digits}f}"


def _firmware_cells(cost: Cost) -> dict[str, str]:
    _, decrypt_cycles = at_usual_length(cost.by_length)
    return {
        "variant": cost.name,
        "flash": _number(cost.flash),
        "RAM": _number(cost.static_ram),
        "stack": _number(cost.stack),
        "key set-up": _number(cost.key_cycles),
        "encrypt": _number(cost.cycles),
        "decrypt": _number(decrypt_cycles),
        "kbit/s": _number((cost.bits_per_second or 0) / 1000),
        "energy/bit": _number(cost.energy_per_bit),
    }


def _core_cells(cost: Cost) -> dict[str, str]:
    return {
        "core": cost.name,
        "area, GE": _number(cost.area_ge),
        "published": _number(cost.published_area_ge),
        "clocks": _number(cost.cycles),
        "toggles/bit": _number(cost.toggles_per_bit),
        "bits/clock/kGE": _number(cost.bits_per_clock_per_kge, digits=3),
    }


def _physical_cells(cost: Cost) -> dict[str, str]:
    return {
        "core": cost.name,
        "critical path, ns": _number(cost.critical_path_ns, digits=2),
        "Mbit/s": _number((cost.bits_per_second or 0) / 1e6),
        "kbit/s/GE": _number((cost.bits_per_second_per_ge or 0) / 1000, digits=1),
        "pJ/bit": _number(cost.picojoules_per_bit, digits=1),
        "LUTs": _number(cost.luts),
    }


def _path_cells(cost: Cost) -> dict[str, str]:
    return {
        "critical path of": cost.name,
        "from": str(cost.critical_path_from),
        "to": str(cost.critical_path_to),
    }


def _length_cells(cost: Cost) -> dict[str, str]:
    cells = {"encrypt / decrypt": cost.name}
    for length in LENGTHS:
        counts = [_number(cycles) for cycles in cost.by_length.get(length, ()) if cycles]
        cells[f"{length:,} bytes"] = " / ".join(counts) or "-"
    return cells


def _csv_row(cost: Cost) -> list[object]:
    cells = [getattr(cost, name) for name in _CSV_FIELDS]
    for length in LENGTHS:
        cells.extend(cost.by_length.get(length, (None, None)))
    cells += [getattr(cost, name) for name in _LAST_CSV_FIELDS]
    return cells


def _protection_point(cost: Cost) -> CostPoint:
    return CostPoint(
        name=cost.name,
        cycles=cost.cycles,
        height=cost.traces_to_disclosure or (cost.attack_traces if cost.attack else None),
        unbroken=not cost.traces_to_disclosure,
        is_core=cost.area_ge is not None,
        from_code=cost.from_code_traces_to_disclosure,
    )


def _size_point(cost: Cost) -> CostPoint:
    return CostPoint(
        name=cost.name,
        cycles=cost.cycles,
        height=cost.flash or cost.area_ge,
        unbroken=False,
        is_core=cost.area_ge is not None,
    )
