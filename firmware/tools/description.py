"""A variant from a path: a TOML description, a source file, a folder of sources, or a ready image.

The bundled variants and the user's own are read alike. docs/firmware.md, docs/building.md,
docs/lightweight.md and docs/masked-hardware.md explain the keys.
"""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from ...ciphers import NO_CIPHER
from ...common.errors import InputError
from ...common.settings import Texts, as_list, parse, read_toml
from .compiling.flags import level_in
from .compiling.settings import LIBRARY_SUFFIXES, build_settings, matching_paths
from .cores.module import read_module
from .glue.function import read_function
from .glue.lightweight import Interface, Lightweight
from .glue.lightweight_folder import in_nists_format
from .lengths import read_lengths
from .variant import IMAGE_SUFFIXES, VERILOG_SUFFIXES, Variant

_FOLDER_DESCRIPTION = "variant.toml"
"""The file that describes the folder it is in."""
_DEFAULT_CIPHER = "aes128"
_FIRMWARE_SUFFIXES = {".c", ".s"}
_SOURCE_SUFFIXES = {*_FIRMWARE_SUFFIXES, ".v"}
"""Those that are taken from a folder. SystemVerilog must be named, as it is often a test bench."""


@dataclass(frozen=True)
class Description:
    """The keys of a variant's TOML file."""

    name: str | None = None
    cipher: Texts | None = None
    sources: str | list[str] | None = None
    include: Texts | None = None
    defines: Texts | None = None
    countermeasures: Texts | None = None
    top: str | None = None
    function: dict[str, Any] | None = None
    module: dict[str, Any] | None = None
    lengths: dict[str, Any] | None = None
    summary: str = "your own"
    cflags: Texts | None = None
    ldflags: Texts | None = None
    libraries: Texts | None = None
    cc: str | None = None
    opt: str | None = None
    interface: Interface | None = None
    known_answers: str | bool = True


def from_path(path: Path, cipher: str | None) -> Variant:
    """The variant at a path. `cipher` says what it computes, unless its description does."""
    path = path.absolute()
    if not path.exists():
        raise InputError(f"{path} does not exist. Name a file, or a variant from `leakbench list`.")
    if (path / _FOLDER_DESCRIPTION).is_file():
        return read_description(path / _FOLDER_DESCRIPTION, cipher)
    if path.suffix.lower() == ".toml":
        return read_description(path, cipher)
    keys = Description(name=path.resolve().stem)
    if path.suffix in LIBRARY_SUFFIXES and path.is_file():
        return _described(replace(keys, libraries=path.name), path, [], cipher)
    return _described(keys, path, _sources_at(path), cipher)


def read_description(path: Path, cipher: str | None = None) -> Variant:
    """The variant that a TOML file describes. The paths in it start from the file's folder."""
    keys = parse(read_toml(path), Description, str(path))
    patterns = ["."] if keys.sources is None else as_list(keys.sources)
    named = [each for pattern in patterns for each in matching_paths(pattern, path.parent)]
    sources = [source for each in named for source in _sources_at(each)]
    return _described(keys, path, list(dict.fromkeys(sources)), cipher)


def _described(keys: Description, path: Path, sources: list[Path], cipher: str | None) -> Variant:
    """The variant with these keys and sources, which was given as `path`."""
    folder = path.parent
    fields = build_settings(
        folder,
        str(path),
        cflags=keys.cflags,
        ldflags=keys.ldflags,
        libraries=keys.libraries,
        cc=keys.cc,
        opt=keys.opt,
    )
    # A level among the flags becomes the variant's own, which a suite can then replace.
    if level := level_in(fields.get("cflags", ())):
        fields.setdefault("opt", level)
        fields["cflags"] = tuple(flag for flag in fields["cflags"] if not flag.startswith("-O"))
    if sources or keys.libraries is None:
        _require_one_kind(sources, path)
    named_ciphers = tuple(as_list(keys.cipher or cipher))
    variant = Variant(
        name=keys.name or _default_name(path),
        ciphers=named_ciphers or (_DEFAULT_CIPHER,),
        sources=tuple(sources),
        summary=keys.summary,
        defines=tuple(as_list(keys.defines)),
        include=tuple(folder / name for name in as_list(keys.include)),
        countermeasures=tuple(as_list(keys.countermeasures)),
        top=keys.top,
        **fields,
    )
    if keys.lengths is not None:
        _require_lengths_allowed(variant, keys, path)
        lengths = read_lengths(keys.lengths, f"[lengths] of {path}")
        variant = replace(variant, lengths=lengths, ciphers=(NO_CIPHER,))
    elif keys.module is not None:
        if not variant.hardware or keys.function is not None:
            raise InputError(f"In {path}, [module] is for Verilog, and [function] for C. Drop one.")
        module = read_module(keys.module, f"[module] of {path}")
        variant = replace(variant, module=module, ciphers=named_ciphers or (NO_CIPHER,))
    elif keys.function is not None:
        if variant.hardware:
            raise InputError(f"In {path}, [function] is for C. Describe Verilog in [module].")
        if keys.interface is not None:
            raise InputError(f"{path} has both an interface and a [function]. Drop one.")
        glue = read_function(keys.function, f"[function] of {path}")
        variant = replace(variant, glue=glue, ciphers=named_ciphers or (NO_CIPHER,))
    else:
        known_answers = keys.known_answers
        if isinstance(known_answers, str):
            known_answers = folder / known_answers
        variant = in_nists_format(variant, named_ciphers, keys.interface, known_answers) or variant
    if isinstance(keys.known_answers, str) and not isinstance(variant.glue, Lightweight):
        raise InputError(f"In {path}, known_answers is only for code in NIST's format. Drop it.")
    return variant


def _require_lengths_allowed(variant: Variant, keys: Description, path: Path) -> None:
    if variant.hardware:
        raise InputError(
            f"In {path}, [lengths] is for firmware. Drop it: a core's ports tell its lengths, "
            "or with serial ports its cipher does."
        )
    if keys.cipher or keys.function is not None or keys.interface:
        raise InputError(
            f"In {path}, [lengths] is for firmware that has no cipher, interface or "
            "[function]. Drop one."
        )


def _default_name(description: Path) -> str:
    if description.name == _FOLDER_DESCRIPTION:
        return description.parent.resolve().name
    return description.stem


def _sources_at(path: Path) -> list[Path]:
    """A file itself, or the sources in a folder."""
    if not path.is_dir():
        return [path]
    return sorted(file for file in path.iterdir() if file.suffix.lower() in _SOURCE_SUFFIXES)


def _require_one_kind(sources: list[Path], given_path: Path) -> None:
    suffixes = {source.suffix.lower() for source in sources}
    kinds = [_FIRMWARE_SUFFIXES, set(VERILOG_SUFFIXES)]
    if len(sources) == 1:
        kinds.append(set(IMAGE_SUFFIXES))
    if not sources or not any(suffixes <= kind for kind in kinds):
        raise InputError(
            f"{given_path} must be C and assembly, or Verilog (.v or .sv), or one .elf or .hex. "
            "See docs/firmware.md."
        )
