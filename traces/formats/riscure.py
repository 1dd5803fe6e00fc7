"""Riscure .trs, versions 1 and 2. `trsfile` handles the header; the rows are mapped directly."""

import struct
from pathlib import Path
from typing import Any

import numpy as np

from ...common.errors import InputError
from ...common.files import atomic
from ..rows import Mapped, Rows
from ..traceset import BYTE_FIELDS, NUMBER_FIELDS, TraceSet
from .options import Options, column_name, damaged

_TYPES = {0x01: "i1", 0x02: "<i2", 0x04: "<i4", 0x14: "<f4"}
_THEIR_NAMES = {"plaintext": "INPUT", "ciphertext": "OUTPUT"}


def matches(path: Path, head: bytes) -> bool:
    """Walk the header's tag-length-value records as far as the mandatory three."""
    place, seen = 0, set()
    while place + 6 < len(head) and 0x41 <= head[place] <= 0x7F and head[place] != 0x5F:
        tag, size, place = head[place], head[place + 1], place + 2
        seen.add((tag, size))
        if size & 0x80:
            size, place = (
                int.from_bytes(head[place : place + size - 128], "little"),
                place + size - 128,
            )
        place += size
    return {(0x41, 4), (0x42, 4), (0x43, 1)} <= seen or head[:2] == b"\x41\x04"


def read(path: Path, options: Options) -> TraceSet:
    import trsfile
    from trsfile import Header

    with trsfile.open(str(path)) as file:
        header: Any = file.get_headers()
    dtype = np.dtype(_TYPES[header[Header.SAMPLE_CODING].value])
    count, samples = header[Header.NUMBER_TRACES], header[Header.NUMBER_SAMPLES]
    title, data = header.get(Header.TITLE_SPACE, 0), header.get(Header.LENGTH_DATA, 0)
    stride = title + data + samples * dtype.itemsize
    start = path.stat().st_size - count * stride + title
    places = {
        name: (each.offset, each.length * each.param_type.byte_size)
        for name, each in header.get(Header.TRACE_PARAMETER_DEFINITIONS, {}).items()
    }
    for name in ("INPUT", "OUTPUT", "KEY"):
        if size := header.get(Header[f"{name}_LENGTH"]):
            places.setdefault(name, (header.get(Header[f"{name}_OFFSET"], 0), size))
    meta = {"format": f"Riscure .trs {header.get(Header.TRS_VERSION) or 1}"}
    if not any(map(column_name, places)) and data in (16, 32, 48):
        names = ("plaintext", "ciphertext", "key")[: data // 16]
        places = {name: (16 * index, 16) for index, name in enumerate(names)}
        meta["assumed"] = f"its {data} data bytes are, in order: {', '.join(names)}"
    fields: dict[str, Rows] = {}
    for name, (offset, size) in places.items():
        if offset < 0 or offset + size > data:
            raise damaged(path, f"{name} lies outside a trace's data")
        if (ours := column_name(name)) in BYTE_FIELDS:
            fields[ours] = Mapped(path, start + offset, (count, size), "u1", (stride, 1))
        elif ours in NUMBER_FIELDS and size == np.dtype(NUMBER_FIELDS[ours]).itemsize:
            fields[ours] = Mapped(path, start + offset, (count,), NUMBER_FIELDS[ours], (stride,))
    rows = Mapped(path, start + data, (count, samples), dtype, (stride, dtype.itemsize))
    meta = TraceSet.parse_meta(str(header.get(Header.DESCRIPTION, "")).encode()) | meta
    return TraceSet(rows, name=path.name, meta=meta, **fields)


def write(traces: TraceSet, path: Path, advance: Any) -> None:
    from trsfile.parametermap import TraceParameterDefinitionMap
    from trsfile.traceparameter import ParameterType, TraceParameterDefinition

    fitting = [code for code, kind in _TYPES.items() if np.can_cast(traces.dtype, kind)]
    coding = fitting[0] if fitting else 0x14 if traces.dtype.kind == "f" else 0x04
    definitions, data = TraceParameterDefinitionMap(), 0
    for name in traces.fields:
        size = traces.read(0, 1)[name].nbytes
        definition = TraceParameterDefinition(ParameterType.BYTE, size, data)
        definitions[_THEIR_NAMES.get(name, name.upper())] = definition
        data += size
    records = {
        0x41: struct.pack("<i", len(traces)),
        0x42: struct.pack("<i", traces.samples),
        0x43: bytes([coding]),
        0x44: struct.pack("<H", data),
        0x45: b"\0",
        0x47: traces.dump_meta().encode(),
        0x4F: b"\2",
        0x77: bytes(definitions.serialize()),
        0x5F: b"",
    }
    with atomic(path) as scratch, scratch.open("wb") as file:
        for tag, value in records.items():
            long = b"\x84" + struct.pack("<I", len(value))
            file.write(bytes([tag]) + (long if len(value) > 127 else bytes([len(value)])) + value)
        for batch in traces.batches(32 << 20):
            samples = batch["traces"].astype(_TYPES[coding])
            if coding == 0x04 and (samples != batch["traces"]).any():
                raise InputError("A .trs file holds integers of up to 32 bits. Write .h5 instead.")
            parts = [*(batch[name] for name in traces.fields), samples]
            rows = [np.ascontiguousarray(p).reshape(len(samples), -1).view(np.uint8) for p in parts]
            file.write(np.hstack(rows).data)
            advance(len(samples))
