"""Commands that analyse a set: cpa, tvla, snr and calibrate; and inputs, for cpa's sake."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from ..common.errors import InputError
from . import flags
from .bench_flags import BuildFlags
from .command import Reply, command, flag
from .output_flags import HeadingFlags, OutputFlags
from .set_flags import PreprocessingFlags, SetFlags

Steps = Annotated[
    int | None, flag("Score at N evenly spaced trace counts.", "--steps", metavar="N")
]


@command("cpa", distributed=True)
def cpa(
    read: SetFlags,
    prepare: PreprocessingFlags,
    build_settings: BuildFlags,
    write: OutputFlags,
    cipher: flags.CipherName = None,
    model: Annotated[
        str | None, flag("from-code, or one from `leakbench list` [the cipher's usual one].")
    ] = None,
    firmware: Annotated[
        str | None, flag("For from-code: what the target ran.", metavar="VARIANT")
    ] = None,
    power_model: Annotated[
        str | None, flag("For from-code: a name or a calibrated file [the set's, or the board's].")
    ] = None,
    liberty: Annotated[
        Path | None,
        flag("For from-code: the cells that a core's set was made with.", metavar="FILE"),
    ] = None,
    operation: Annotated[
        str | None, flag("For from-code: encrypt or decrypt [the set's, or encrypt].")
    ] = None,
    key_bytes: Annotated[
        int | None, flag("For from-code: the key's length [the set's, or the cipher's].")
    ] = None,
    mode: flags.Mode = None,
    bit: Annotated[int | None, flag("Predict only this bit of each byte, 0 to 7.")] = None,
    steps: Steps = None,
    order: Annotated[int, flag("1, or 2 against masking [1].")] = 1,
    method: Annotated[
        str, flag("correlation, difference, regression or information [correlation].")
    ] = "correlation",
    enumerate_bits: Annotated[
        int | None, flag("Then try the 2^BITS likeliest keys.", "--enumerate", metavar="BITS")
    ] = None,
    profile: Annotated[
        str | None,
        flag("Learn templates from this other set, which has keys.", metavar="SET[:GROUP]"),
    ] = None,
    classifier: Annotated[str | None, flag("With --profile: logistic, mlp or forest.")] = None,
    points: Annotated[int, flag("With --profile: samples for each byte [16].")] = 16,
    experiments: Annotated[int | None, flag("Repeats for the confidence band; 0 for none.")] = None,
    seed: Annotated[int, flag("For reshuffling [0].")] = 0,
) -> Reply:
    """Recover the key, and show key bytes against traces."""
    from ..analysis.recovery.distinguishers import profiled
    from ..evaluation.from_code import MODEL_NAME
    from ..evaluation.from_code.cpa import cpa
    from ..traces.loading import as_profiling_set

    if classifier and not profile:
        raise InputError("--classifier needs --profile. Name the set to learn from.")
    if profile and method != "correlation":
        raise InputError("--profile takes the place of --method. Leave one of them out.")
    knows_the_code = firmware is not None or model == MODEL_NAME
    if profile and knows_the_code:
        raise InputError("The attack from code needs no --profile. Leave it out.")
    for name, value in (("--power-model", power_model), ("--liberty", liberty)):
        if value and not knows_the_code:
            raise InputError(f"{name} is only for --model {MODEL_NAME}. Leave it out.")
    if profile:
        traces, profiling = profiled.prepared_together(prepare, read(), as_profiling_set(profile))
        scorer = profiled.profile(
            profiling, cipher=cipher, model=model, mode=mode, classifier=classifier, points=points
        )
    else:
        traces = prepare(read())
        scorer = method
    result = cpa(
        traces,
        cipher=cipher,
        model=model,
        method=scorer,
        mode=mode,
        bit=bit,
        order=order,
        enumerate_bits=enumerate_bits,
        steps=steps,
        experiments=experiments,
        seed=seed,
        firmware=firmware,
        setup=replace(build_settings(), power_model=power_model, liberty=liberty)
        if knows_the_code
        else None,
        operation=operation,
        key_bytes=key_bytes,
    )
    return Reply.of(write(result))


@command("inputs")
def inputs(
    model: Annotated[
        str,
        typer.Argument(help="aes-mix-columns, aes-mix-columns-weight or aes-counter."),
    ],
    count: Annotated[int, flag("How many plaintexts.", "-n")],
    output: Annotated[Path, flag("The file to write.", "-o", "--output", metavar="FILE.npz")],
    seed: Annotated[int, flag("For their random bytes [0].")] = 0,
    force: flags.Force = False,
) -> Reply:
    """Write the chosen plaintexts that a model needs, for capture --inputs."""
    import io

    import numpy as np

    from ..analysis.attacks.chosen import chosen_inputs
    from ..common.files import refuse_overwrite, write_files

    if output.suffix.lower() != ".npz":
        raise InputError(f"The inputs are written as .npz, and the file is {output}. Rename it.")
    refuse_overwrite(output, force)
    archive = io.BytesIO()
    np.savez(archive, plaintext=chosen_inputs(model, count, seed=seed)["plaintext"])
    write_files({output: archive.getvalue()})
    return Reply(output, {"model": model, "rows": count, "file": str(output), "notes": []})


@command("tvla", distributed=True)
def tvla(
    read: SetFlags,
    prepare: PreprocessingFlags,
    build_settings: BuildFlags,
    write: OutputFlags,
    firmware: Annotated[
        str | None, flag("Name the leaking lines of this firmware.", metavar="VARIANT")
    ] = None,
    order: Annotated[int, flag("Test every order up to this: 1, 2 or 3 [1].")] = 1,
    check: flags.Check = False,
    bivariate: Annotated[bool, flag("Also test pairs of samples.", "--bivariate")] = False,
    chi_squared: Annotated[bool, flag("Also compare histograms.", "--chi-squared")] = False,
    by: flags.Split = None,
    cipher: flags.CipherName = None,
    steps: Steps = None,
) -> Reply:
    """Test a set's two groups for leakage."""
    from ..analysis.leakage.verdicts import NO_LEAK
    from ..evaluation.location.set_test import tvla

    result = tvla(
        prepare(read()),
        order=order,
        bivariate=bivariate,
        chi_squared=chi_squared,
        by=by,
        cipher=cipher,
        steps=steps,
        firmware=firmware,
        setup=build_settings() if firmware else None,
    )
    return Reply.of(write(result), failed=check and result.verdict != NO_LEAK)


@command("snr", distributed=True)
def snr(
    read: SetFlags,
    prepare: PreprocessingFlags,
    write: OutputFlags,
    value: Annotated[
        str, flag("A field, or an intermediate such as round1.sbox [plaintext].")
    ] = "plaintext",
    classes: Annotated[str, flag("value, weight, or auto: weight for few traces [auto].")] = "auto",
    cipher: flags.CipherName = None,
) -> Reply:
    """Find where a known value leaks: SNR, NICV and points of interest."""
    from ..analysis.leakage.snr import snr

    result = snr(prepare(read()), value, cipher=cipher, classes=classes)
    return Reply.of(write(result))


@command("calibrate")
def calibrate(
    read: SetFlags,
    prepare: PreprocessingFlags,
    build_settings: BuildFlags,
    heading: HeadingFlags,
    firmware: Annotated[str, flag("What the board ran.", metavar="VARIANT")],
    output: Annotated[Path, flag("The model's file.", "-o", "--output", metavar="MODEL.toml")],
    cipher: flags.CipherName = None,
    force: flags.Force = False,
) -> Reply:
    """Fit a power model to a board's traces, for --power-model."""
    from ..evaluation.calibration.calibrate import calibrate
    from ..evaluation.calibration.result import report_path

    result = calibrate(
        prepare(read()),
        firmware,
        output,
        setup=build_settings(),
        cipher=cipher,
        force=force,
        **heading,
    )
    return Reply(f"{result}\n\nModel: {output}\nReport: {report_path(output)}", result.to_json())
