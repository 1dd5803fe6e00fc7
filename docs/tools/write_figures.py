"""Measures the manual's tables and plots, and writes them into its pages.

A page marks the place of a table with `<!-- figures: NAME -->` and `<!-- end -->`.
Usage: make figures [PARTS="demo ciphers ..."]
"""

import re
import subprocess
import sys
import tempfile
from collections.abc import Iterable, Sequence
from pathlib import Path

import leakbench as lb
from leakbench.evaluation.cost.published import GRAIN_CORES
from leakbench.evaluation.cost.result import blind_disclosure_text, code_disclosure_text
from leakbench.evaluation.experiments.hardware import exposure, round_based
from leakbench.evaluation.strategies import HARDWARE_LIMIT
from leakbench.firmware import VARIANTS

DOCS = Path(__file__).parent.parent
ROOT = DOCS.parent
COMPARED_CIPHERS = (
    "aes32",
    "aes-bitsliced",
    "grain128aeadv2",
    "aes128-gcm",
    "ascon-aead128",
    "gift-cofb",
    "present80",
    "present128",
    "speck64-96",
    "simon64-96",
)
SHOWN_SUITES = ("none", "aes128-gcm", "aes256-gcm", "aes128-ccm8")
SHOWN_PAYLOADS = (16, 8192)


def fill(page: Path, name: str, text: str) -> None:
    """Replace what stands between a page's marks for `name`."""
    marked = re.compile(rf"(<!-- figures: {name} -->\n).*?(<!-- end -->)", re.DOTALL)
    content = page.read_text(encoding="utf-8")
    content, count = marked.subn(lambda match: f"{match[1]}{text}\n{match[2]}", content)
    if count != 1:
        raise ValueError(f"{page.name} must have one place for the figures {name!r}.")
    page.write_text(content, encoding="utf-8")


def as_cell(value: object) -> str:
    """A number with separators, or with three digits if it is small; any other value as text."""
    if value is None:
        return "-"
    if isinstance(value, float) and value < 10:
        return f"{value:.3f}"
    if isinstance(value, int | float):
        return f"{value:,.0f}"
    return str(value)


def _capitalised(title: str) -> str:
    return (
        title
        if title.startswith(("µs", "ms", "ns", "pJ", "kbit"))
        else title[0].upper() + title[1:]
    )


def as_table(titles: Sequence[str], rows: Iterable[Sequence[object]], left: int = 1) -> str:
    """A Markdown table whose first `left` columns are flush left."""
    alignments = ["---" if index < left else "--:" for index in range(len(titles))]
    lines = [[_capitalised(title) for title in titles], alignments]
    lines.extend([as_cell(value) for value in row] for row in rows)
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def demo() -> None:
    """What `make demo` prints first, and its curve."""
    with tempfile.TemporaryDirectory() as folder:
        result = lb.evaluate("aes32", folder)
    result.save_plot(DOCS / "curve.png", force=True)
    verdict, key, *tables = str(result).split("\n\n")
    [curve] = [table for table in tables if "in file order" in table]
    fill(ROOT / "README.md", "demo", f"```text\n{verdict}\n\n{key}\n\n{curve}\n```")


def ciphers() -> None:
    """The cost of each cipher in C, beside the traces that break it."""
    costs = lb.cost(*COMPARED_CIPHERS, attack=True)
    costs.save_plot(DOCS / "cost.png", force=True)
    rows = []
    rows_by_length = []
    for cost in costs.variants:
        is_authenticated = lb.get_cipher(cost.cipher).authenticated
        encrypt, decrypt = cost.by_length.get(16) or next(iter(cost.by_length.values()))
        rows.append(
            {
                "variant": cost.name,
                "flash": cost.flash,
                "static RAM": cost.static_ram,
                "stack": cost.stack,
                "key set-up": cost.key_cycles,
                "encrypt": encrypt,
                "decrypt": decrypt,
                "throughput, kbit/s": cost.bits_per_second / 1000,
                "energy a bit": cost.energy_per_bit,
                "traces to disclosure": blind_disclosure_text(cost),
                "from code": code_disclosure_text(cost),
            }
        )
        if is_authenticated:
            cycles = {f"{size:,} bytes": pair[0] for size, pair in cost.by_length.items()}
            rows_by_length.append({"cycles to encrypt": cost.name, **cycles})
    fill(DOCS / "cost.md", "ciphers", table_of_records(rows))
    fill(DOCS / "cost.md", "lengths", table_of_records(rows_by_length))


def cores() -> None:
    """The cost of each core that is not among the papers', and what breaks the unprotected ones."""
    of_the_papers = [*GRAIN_CORES, *round_based.PUBLISHED]
    chosen = [
        each for each in VARIANTS.values() if each.hardware and each.name not in of_the_papers
    ]
    rows = [
        {
            "core": cost.name,
            "area, GE": cost.area_ge,
            "LUTs": cost.luts,
            "clocks": cost.cycles,
            "critical path, ns": f"{cost.critical_path_ns:.2f}",
            "Mbit/s": cost.bits_per_second / 1e6,
            "kbit/s for a GE": cost.bits_per_second_per_ge / 1000,
            "toggles a bit": cost.toggles_per_bit,
            "pJ a bit": cost.picojoules_per_bit,
        }
        for cost in lb.cost(*chosen).variants
    ]
    fill(DOCS / "hardware.md", "cores", table_of_records(rows))
    exposed = []
    for core in (each.name for each in chosen if not each.countermeasures):
        leak, _, from_code = exposure.exposure_of(core, HARDWARE_LIMIT, seed=0).cells
        exposed.append({"core": core, "leak at": leak, "from code": from_code})
    fill(DOCS / "hardware.md", "exposed-cores", table_of_records(exposed))


def paper_cores() -> None:
    """The cores of two papers: a table of costs for each, and one of the attacks on all."""
    page = DOCS / "paper-cores.md"
    exposed = []
    for name in ("grain-cores", "round-based-cores"):
        result = lb.experiment(name)
        result.save_plot(DOCS / f"{name}.png", force=True)
        costs = slice(-len(exposure.COLUMNS))
        rows = [
            [f"{x:#.3g}".rstrip(".") if isinstance(x, float) else x for x in row]
            for row in result.rows
        ]
        fill(page, name, as_table(result.columns[costs], [row[costs] for row in rows]))
        exposed += [(row[0], *row[costs.stop :]) for row in rows]
    fill(page, "exposed", as_table(("core", *exposure.COLUMNS), exposed))


def table_of_records(records: list[dict[str, object]]) -> str:
    """A table whose titles are the records' keys."""
    return as_table(list(records[0]), [list(record.values()) for record in records])


def experiment(name: str, page: str, *, with_plot: bool, left: int = 2) -> None:
    """The table of `leakbench experiment NAME`."""
    result = lb.experiment(name)
    fill(DOCS / page, name, as_table(result.columns, result.rows, left))
    if with_plot:
        result.save_plot(DOCS / f"{name}.png", force=True)


def parallelism() -> None:
    """Its plot alone, as the page on the papers' cores has the counts."""
    lb.experiment("parallelism").save_plot(DOCS / "parallelism.png", force=True)


def papers() -> None:
    """Our costs beside those of three papers."""
    for name in ("arduino-uno", "teensy", "tls-records"):
        result = lb.experiment(name)
        rows = [[f"{x:,.2f}" if isinstance(x, float) else x for x in row] for row in result.rows]
        if name == "tls-records":
            rows = [row for row in rows if row[1] in SHOWN_SUITES and row[2] in SHOWN_PAYLOADS]
        fill(DOCS / "algorithms.md", name, as_table(result.columns, rows))
        result.save_plot(DOCS / f"{name}.png", force=True)


def benchmarks(name: str, parts: str) -> None:
    """What `make benchmarks` prints. Nothing else should run on the machine meanwhile."""
    command = ["make", "--silent", "--no-print-directory", "benchmarks", f"PARTS={parts}"]
    # It exits with an error when a target is missed, and the page must show that too.
    printed = subprocess.run(command, cwd=ROOT, stdout=subprocess.PIPE, encoding="utf-8").stdout
    if "Missed:" not in printed:
        raise RuntimeError("The benchmarks did not finish.")
    fill(DOCS / "performance.md", name, f"```text\n{printed.strip()}\n```")


PARTS = {
    "demo": demo,
    "ciphers": ciphers,
    "cores": cores,
    "countermeasures": lambda: experiment("countermeasures", "countermeasures.md", with_plot=False),
    "datapath": lambda: experiment("datapath", "hardware.md", with_plot=True),
    "datapath-delays": lambda: experiment("datapath-delays", "hardware.md", with_plot=True),
    "parallelism": parallelism,
    "masked-cores": lambda: experiment("masked-cores", "hardware.md", with_plot=True),
    "paper-cores": paper_cores,
    "grain-options": lambda: experiment("grain-options", "paper-cores.md", with_plot=True, left=3),
    "algorithms": lambda: experiment("algorithms", "algorithms.md", with_plot=True, left=1),
    "papers": papers,
    "benchmarks": lambda: benchmarks("benchmarks", "analysis scale"),
    "simulators": lambda: benchmarks("simulators", "simulation emulator"),
    "netlist": lambda: benchmarks("netlist", "netlist"),
    "text": lambda: benchmarks("text", "text"),
}

if __name__ == "__main__":
    for part in sys.argv[1:] or PARTS:
        print(f"Measuring: {part}", file=sys.stderr)
        PARTS[part]()
