"""ChipWhisperer projects: a .cwp with its _data folder, or the exported .zip of both."""

import re
import uuid
import zipfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np

from ...common.errors import InputError
from ...common.files import building, write_text
from ...common.text import decode
from ..rows import Rows, part_of
from ..traceset import TraceSet, concatenate
from .numpy_files import PickledError, inside, map_npy, member, open_archive, write_npy
from .options import Options, damaged

_FILES = {"traces": "traces", "plaintext": "textin", "ciphertext": "textout", "key": "keylist"}
_SEGMENT = 10_000
_TEXT_LIMIT = 1 << 20


def matches(path: Path, head: bytes) -> bool:
    if head.startswith(b"PK"):
        with zipfile.ZipFile(path) as archive:
            return any(name.endswith(".cwp") for name in archive.namelist())
    return bool(re.search(r"\[(Trace Management|ChipWhisperer)\]", decode(head)))


def read(path: Path, options: Options) -> TraceSet:
    with path.open("rb") as file:
        zipped = file.read(2) == b"PK"
    if zipped:
        with open_archive(path) as archive:
            project = next(name for name in archive.namelist() if name.endswith(".cwp"))
            return _read_project(
                path,
                PurePosixPath(project),
                lambda name: archive.open(str(name)).read(_TEXT_LIMIT),
                lambda name: member(path, archive, str(name)),
            )

    def on_disk(name: PurePosixPath) -> Path:
        if not (found := path.parent / name).is_file():
            raise KeyError(name)
        return found

    def text(name: PurePosixPath) -> bytes:
        with on_disk(name).open("rb") as file:
            return file.read(_TEXT_LIMIT)

    return _read_project(path, PurePosixPath(path.name), text, lambda name: map_npy(on_disk(name)))


def _settings(data: bytes) -> dict[str, str]:
    pairs = (line.partition("=") for line in decode(data).splitlines())
    return {name.strip().lower(): value.strip().strip("\"'") for name, _, value in pairs}


def _read_project(
    path: Path,
    project: PurePosixPath,
    text: Callable[[PurePosixPath], bytes],
    array: Callable[[PurePosixPath], Rows],
) -> TraceSet:
    listed = _settings(text(project))
    numbers = sorted(int(name[9:]) for name in listed if re.fullmatch(r"tracefile\d+", name))
    segments = []
    # Each save leaves its old segments behind, so only those that the .cwp enables count.
    for number in (n for n in numbers if listed.get(f"enabled{n}", "true").lower() != "false"):
        config = project.parent / inside(path, listed[f"tracefile{number}"])
        try:
            settings = _settings(text(config))
            stem = str(config.parent / inside(path, settings["prefix"] + "_"))[:-1]
            count = int(settings["numtraces"])
            columns = {"traces": array(PurePosixPath(stem + "traces.npy"))} if count else {}
        except KeyError as error:
            raise InputError(
                f"{path.name} needs {error.args[0]}, which is missing. Keep a project and its "
                "_data folder together."
            ) from None
        if not count:
            continue
        for field in list(_FILES)[1:]:
            # ChipWhisperer pickles a column of None where nothing was recorded.
            with suppress(KeyError, PickledError):
                rows = array(PurePosixPath(f"{stem}{_FILES[field]}.npy"))
                columns |= {field: rows} if 0 not in rows.shape else {}
        if count < 0 or any(rows.shape[0] < count for rows in columns.values()):
            raise damaged(path, f"{config.name} counts {count:,} traces, and its arrays have fewer")
        segments.append(TraceSet(**{n: part_of(rows, 0, count) for n, rows in columns.items()}))
    if not segments:
        raise InputError(f"{path.name} has no enabled traces. Save the project after capturing.")
    return concatenate(segments, path.name).replace(meta={"format": "ChipWhisperer project"})


def write(traces: TraceSet, path: Path, advance: Any) -> None:
    traces.require_only(_FILES, "A ChipWhisperer project")
    if missing := {name: np.zeros((len(traces), 0), "u1") for name in _FILES if name not in traces}:
        traces = traces.replace(**missing)
    # A folder of its own for each save, and the .cwp last: an older project stays whole till then.
    folder = (
        PurePosixPath(re.sub(r"[,#\"']", "_", path.stem) + "_data")
        / f"traces-{uuid.uuid4().hex[:8]}"
    )
    lines = ["[Trace Management]"]
    with building(path.parent / folder) as scratch:
        for number, start in enumerate(range(0, len(traces), _SEGMENT)):
            segment, prefix = traces[start : start + _SEGMENT], f"{number}_"
            for field, name in _FILES.items():
                with (scratch / f"{prefix}{name}.npy").open("wb") as file:
                    write_npy(file, segment, field, advance)
            np.save(scratch / f"{prefix}knownkey.npy", segment.read(0, 1)["key"][0])
            (scratch / f"config_{prefix}.cfg").write_text(
                f"[Trace Config]\nformat = native\nnumTraces = {len(segment)}\n"
                f"numPoints = {traces.samples}\nprefix = {prefix}\nscopeSampleRate = 0\n"
            )
            lines += [
                f"tracefile{number} = {folder}/config_{prefix}.cfg",
                f"enabled{number} = True",
            ]
    lines += ["[ChipWhisperer]", "[[General Settings]]", "Project File Version = 1.00", ""]
    write_text(path, "\n".join(lines))
