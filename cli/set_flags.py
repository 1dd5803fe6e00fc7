"""The groups of flags that open a set and preprocess it."""

import re
from collections.abc import Callable
from typing import Annotated, Any

import typer

from ..common.errors import InputError
from .command import Group, flag


def numbers_in(
    flag_name: str, text: str, example: str, *, kind: Callable[[str], Any] = int, fewest: int = 2
) -> list[Any]:
    """The one or two numbers of a value such as 0:1000 or 16x14."""
    wrong_form = InputError(f"{flag_name} is {text!r}. Write it as {example}.")
    try:
        numbers = [kind(piece) for piece in re.split(r"[:x,]", text)]
    except ValueError:
        raise wrong_form from None
    if not fewest <= len(numbers) <= 2:
        raise wrong_form
    return numbers


def _attached(what: str) -> Any:
    return flag(f"Attach the {what}: .npy, binary or text.", metavar="FILE")


def _reader(
    sets: Annotated[
        list[str],
        typer.Argument(metavar="SET...", help="Files, folders or globs: one set together."),
    ],
    plaintext: Annotated[str | None, _attached("plaintexts")] = None,
    ciphertext: Annotated[str | None, _attached("ciphertexts")] = None,
    nonce: Annotated[str | None, _attached("nonces")] = None,
    associated_data: Annotated[str | None, _attached("associated data")] = None,
    tag: Annotated[str | None, _attached("tags")] = None,
    group: Annotated[str | None, _attached("TVLA groups, 0 or 1")] = None,
    key: Annotated[
        str | None, flag("Attach the key, or a key for each trace.", metavar="FILE|HEX")
    ] = None,
    first: Annotated[int | None, flag("Take only the first N traces.", metavar="N")] = None,
    skip_damaged: Annotated[
        bool, flag("Leave out a store's rows that fail their checksum.", "--skip-damaged")
    ] = False,
    channel: Annotated[str | None, flag("Which channel, variable or group of the file.")] = None,
    layout: Annotated[str | None, flag("For CSV: a trace is one of its rows, or columns.")] = None,
    dtype: Annotated[str | None, flag("For raw samples, such as int16.")] = None,
    shape: Annotated[str | None, flag("For raw samples: TRACESxSAMPLES, or SAMPLES.")] = None,
    offset: Annotated[int, flag("For raw samples: bytes to skip [0].")] = 0,
) -> Callable[[], Any]:
    def read() -> Any:
        from ..traces import load

        return load(
            sets,
            channel=channel,
            layout=layout,
            dtype=dtype,
            shape=numbers_in("--shape", shape, "1000x5000", fewest=1) if shape else None,
            offset=offset,
            first=first,
            skip_damaged=skip_damaged,
            plaintext=plaintext,
            ciphertext=ciphertext,
            nonce=nonce,
            key=key,
            tag=tag,
            associated_data=associated_data,
            group=group,
        )

    return read


def _preprocessing(
    reject_outliers: Annotated[
        bool, flag("Leave out traces unlike the rest.", "--reject-outliers")
    ] = False,
    bandpass: Annotated[
        str | None, flag("Keep this band, in cycles a sample.", metavar="LOW:HIGH")
    ] = None,
    align: Annotated[
        bool, flag("Align the traces, in the way that suits them.", "--align")
    ] = False,
    align_method: Annotated[str | None, flag("Align them so: static or elastic.")] = None,
    align_window: Annotated[
        str | None, flag("Align them on these samples.", metavar="START:STOP")
    ] = None,
    window: Annotated[str | None, flag("Keep these samples.", metavar="START:STOP")] = None,
    resample: Annotated[
        float | None, flag("Samples for each present one.", metavar="RATIO")
    ] = None,
    integrate: Annotated[
        str | None, flag("Sum so many samples, so far apart.", metavar="WIDTH[xSTRIDE]")
    ] = None,
) -> Callable[[Any], Any]:
    def prepare(traces: Any) -> Any:
        from ..analysis.preprocessing import alignment, filters, integration, outliers, steps

        if reject_outliers:
            traces = outliers.reject_outliers(traces)
        if bandpass:
            low, high = numbers_in("--bandpass", bandpass, "0:0.1", kind=float)
            traces = filters.bandpass(traces, low, high)
        if align or align_method or align_window:
            reference_window = None
            if align_window:
                reference_window = tuple(numbers_in("--align-window", align_window, "700:1500"))
            traces = alignment.align(traces, align_method or "auto", reference_window)
        if window:
            start, stop = numbers_in("--window", window, "0:1000")
            traces = steps.crop(traces, start, stop)
        if resample is not None:
            traces = filters.resample(traces, resample)
        if integrate:
            width_and_stride = numbers_in("--integrate", integrate, "16 or 16x14", fewest=1)
            traces = integration.integrate(traces, *width_and_stride)
        return traces

    return prepare


SetFlags = Annotated[Callable[[], Any], Group(_reader)]
"""A function that opens the set. A command calls it once its other flags are known to be good."""

PreprocessingFlags = Annotated[Callable[[Any], Any], Group(_preprocessing)]
"""A function from a set to the preprocessed set."""
