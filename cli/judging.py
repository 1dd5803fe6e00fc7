"""Commands that judge variants: evaluate, assess, regress, cost, experiment, and doctor."""

import time
from pathlib import Path
from typing import Annotated

import typer

from ..common import progress
from ..common.errors import BenchError, InputError
from ..common.interrupts import Interrupted
from . import INTERRUPTED_STATUS, flags
from .bench_flags import AsideFlags, BenchFlags, InputFlags
from .command import Reply, command, flag
from .output_flags import HeadingFlags


def _default_folder(name: str) -> Path:
    """Only the name's last part is used, so that a name with slashes cannot leave `out`."""
    return Path("out") / Path(name).name


@command("evaluate", distributed=True)
def evaluate(
    variant: flags.VariantName,
    inputs: InputFlags,
    setup: BenchFlags,
    aside: AsideFlags,
    heading: HeadingFlags,
    output: Annotated[
        Path | None,
        flag("For report.html and result.json [out/VARIANT].", "-o", "--output", metavar="DIR"),
    ] = None,
    count: flags.Limit = None,
    force: flags.Force = False,
) -> Reply:
    """Build, capture, attack and test a variant, and write its report."""
    from ..evaluation.evaluate import evaluate
    from ..firmware import get_variant

    folder = output or _default_folder(get_variant(variant).name)
    result = evaluate(
        variant, folder, n=count, setup=setup, force=force, **heading, **aside, **inputs
    )
    return Reply(f"{result}\n\nReport: {folder / 'report.html'}", result.to_json())


@command("assess", distributed=True)
def assess(
    variant: flags.VariantName,
    inputs: InputFlags,
    setup: BenchFlags,
    aside: AsideFlags,
    count: Annotated[int, flag("Traces for each fixed value [10,000].", "-n", "--traces")] = 10_000,
    plan: Annotated[str, flag("tvla-key, tvla or tvla-semi [tvla-key].")] = "tvla-key",
    order: Annotated[int, flag("Also show orders up to this [1].")] = 1,
    fixed_values: Annotated[int, flag("How many fixed values to try [4].")] = 4,
    constant_time: Annotated[
        bool, flag("Only check for constant time, and list each finding.", "--constant-time")
    ] = False,
    rows: Annotated[
        Path | None, flag("With --constant-time: more inputs to try.", "--inputs", metavar="FILE")
    ] = None,
    probing: Annotated[
        bool, flag("Test what a probe on any wire of a core sees, glitches too.", "--probing")
    ] = False,
    check: flags.Check = False,
) -> Reply:
    """Test a variant for leakage and for constant time, with no file, and name the lines."""
    from ..analysis.leakage.verdicts import NO_LEAK
    from ..evaluation.assessment import assess, assess_constant_time
    from ..evaluation.constant_time import CONSTANT_TIME

    if constant_time and probing:
        raise InputError("--constant-time is for firmware, and --probing for a core. Drop one.")
    if constant_time:
        if aside["window"]:
            raise InputError("--constant-time takes no --window. Set code aside with --ignore.")
        timing = assess_constant_time(
            variant, setup=setup, ignore=aside["ignore"], inputs=rows, **inputs
        )
        return Reply.of(timing, failed=check and timing.verdict != CONSTANT_TIME)
    if rows is not None:
        raise InputError(
            "--inputs goes with --constant-time. To test chosen inputs for leakage, give them to "
            "`leakbench capture`, and its set to `leakbench tvla`."
        )
    result = assess(
        variant,
        count,
        setup=setup,
        plan=plan,
        order=order,
        fixed_values=fixed_values,
        probing=probing,
        **aside,
        **inputs,
    )
    return Reply.of(result, failed=check and result.verdict != NO_LEAK)


@command("regress", distributed=True)
def regress(
    heading: HeadingFlags,
    suite: Annotated[Path, typer.Argument(metavar="[SUITE.toml]")] = Path("leakbench.toml"),
    update: Annotated[bool, flag("Rewrite the baseline.", "--update")] = False,
    output: Annotated[
        Path | None,
        flag("For HTML, JUnit XML, Markdown and JSON.", "-o", "--output", metavar="DIR"),
    ] = None,
    seed: Annotated[int | None, flag("In place of the suite's.")] = None,
    strict: Annotated[
        bool,
        flag("Also fail if a check is missing, new or weaker than in the baseline.", "--strict"),
    ] = False,
    force: flags.Force = False,
) -> Reply:
    """Check a suite of variants against its expectations and its baseline."""
    from ..evaluation.gate.regress import regress

    result = regress(suite, output, update=update, seed=seed, force=force, strict=strict, **heading)
    return Reply.of(result, failed=not result.passed)


@command("cost", distributed=True)
def cost(
    setup: BenchFlags,
    variants: Annotated[
        list[str] | None, typer.Argument(metavar="[VARIANT]...", help="By default, all.")
    ] = None,
    attack: Annotated[bool, flag("Also find each one's traces to disclosure.", "--attack")] = False,
    csv: Annotated[bool, flag("Print CSV.", "--csv")] = False,
    output: flags.Folder = None,
    count: flags.Limit = None,
    cipher: flags.CipherName = None,
    seed: flags.Seed = 0,
    force: flags.Force = False,
) -> Reply:
    """Measure size, cycles and energy; with --attack, beside security."""
    from ..evaluation.cost.costs import cost
    from ..evaluation.cost.result import FILES
    from ..evaluation.report.output import check_folder

    if output:
        check_folder(output, FILES, force)
    names = variants or []
    status = 0
    try:
        result = cost(*names, setup=setup, cipher=cipher, attack=attack, n=count, seed=seed)
    except Interrupted as interrupt:
        progress.say("Interrupted.")
        result = interrupt.result
        status = INTERRUPTED_STATUS
    if output:
        result.save(output, force=force)
        progress.say(f"Wrote {', '.join(FILES)} into {output}.")
    return Reply(result.to_csv().rstrip() if csv else result, result.to_json(), status)


@command("experiment", distributed=True)
def experiment(
    name: Annotated[
        str,
        typer.Argument(
            help="datapath, datapath-delays, parallelism, countermeasures, masked-cores, "
            "algorithms, arduino-uno, teensy, tls-records, grain-cores, grain-options or "
            "round-based-cores."
        ),
    ],
    output: flags.Folder = None,
    count: Annotated[int | None, flag("Traces for each attack.", "-n", "--traces")] = None,
    seed: flags.Seed = 0,
    force: flags.Force = False,
) -> Reply:
    """Repeat one of the manual's comparisons, as a table and a plot."""
    from ..evaluation.experiments.experiment import experiment
    from ..evaluation.experiments.result import FILES
    from ..evaluation.report.output import check_folder

    folder = output or _default_folder(name)
    check_folder(folder, FILES, force)
    result = experiment(name, n=count, seed=seed)
    result.save(folder, force=force)
    return Reply(f"{result}\n\nPlot: {folder / 'plot.png'}", result.to_json())


@command("doctor")
def doctor(
    setup: BenchFlags,
    lab: Annotated[
        bool, flag("Flash the target, take first captures, and write a report.", "--lab")
    ] = False,
    output: Annotated[
        Path | None,
        flag("The report [with --lab, doctor-DATE-TIME.json].", "-o", "--output", metavar="FILE"),
    ] = None,
    force: flags.Force = False,
) -> Reply:
    """Check packages, compilers, USB access and the scope, each with its fix."""
    from ..common.files import refuse_overwrite
    from ..evaluation.diagnosis.doctor import doctor

    if lab and output is None:
        output = Path(time.strftime("doctor-%Y%m%d-%H%M%S.json"))
    elif output is not None:
        refuse_overwrite(output, force)
    result = doctor(lab, setup=setup)
    status = 0 if result.ok else BenchError.exit_status
    if output is None:
        return Reply(result, result.to_json(), status)
    result.save(output, force=force)
    text = f"{result}\n\nTo attach to a bug report: {output}"
    return Reply(text, result.to_json() | {"report": str(output)}, status)
