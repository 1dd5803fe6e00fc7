"""A variant from a path: a TOML description, a source file, a folder of sources, or a ready image.

The bundled variants and the user's own are read alike. docs/firmware.md explains the keys.
"""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ...ciphers import NO_CIPHER
from ...common.errors import InputError
from ...common.settings import Texts, as_list, parse, read_toml
from .glue.function import read_function
from .variant import IMAGE_SUFFIXES, VERILOG_SUFFIX, Variant

_FOLDER_DESCRIPTION = "variant.toml"
"""The file that describes the folder it is in."""
_DEFAULT_CIPHER = "aes128"
_FIRMWARE_SUFFIXES = {".c", ".s"}
_SOURCE_SUFFIXES = {*_FIRMWARE_SUFFIXES, VERILOG_SUFFIX}


@dataclass(frozen=True)
class Description:
    """The keys of a variant's TOML file."""

    name: str | None = None
    cipher: Texts | None = None
    sources: Texts | None = None
    include: Texts | None = None
    defines: Texts | None = None
    countermeasures: Texts | None = None
    top: str | None = None
    function: dict[str, Any] | None = None
    summary: str = "your own"


def from_path(path: Path, cipher: str | None) -> Variant:
    """The variant at a path. `cipher` says what it computes, unless its description does."""
    path = path.absolute()
    if not path.exists():
        raise InputError(f"{path} does not exist. Name a file, or a variant from `leakbench list`.")
    if (path / _FOLDER_DESCRIPTION).is_file():
        return read_description(path / _FOLDER_DESCRIPTION, cipher)
    if path.suffix.lower() == ".toml":
        return read_description(path, cipher)

    sources = _sources_in(path) if path.is_dir() else [path]
    _require_one_kind(sources, path)
    return Variant(
        name=path.resolve().stem,
        ciphers=(cipher or _DEFAULT_CIPHER,),
        sources=tuple(sources),
        summary=Description().summary,
    )


def read_description(path: Path, cipher: str | None = None) -> Variant:
    """The variant that a TOML file describes. The paths in it start from the file's folder."""
    keys = parse(read_toml(path), Description, str(path))
    folder = path.parent
    if keys.sources is None:
        sources = _sources_in(folder)
    else:
        sources = [folder / source for source in as_list(keys.sources)]
    _require_one_kind(sources, path)
    glue = None
    usual_cipher = _DEFAULT_CIPHER
    if keys.function is not None:
        glue = read_function(keys.function, f"[function] of {path}")
        usual_cipher = NO_CIPHER
    return Variant(
        name=keys.name or _default_name(path),
        ciphers=tuple(as_list(keys.cipher or cipher or usual_cipher)),
        sources=tuple(sources),
        summary=keys.summary,
        defines=tuple(as_list(keys.defines)),
        include=tuple(folder / name for name in as_list(keys.include)),
        countermeasures=tuple(as_list(keys.countermeasures)),
        top=keys.top,
        glue=glue,
    )


def _default_name(description: Path) -> str:
    if description.name == _FOLDER_DESCRIPTION:
        return description.parent.resolve().name
    return description.stem


def _sources_in(folder: Path) -> list[Path]:
    return sorted(path for path in folder.iterdir() if path.suffix.lower() in _SOURCE_SUFFIXES)


def _require_one_kind(sources: list[Path], given_path: Path) -> None:
    suffixes = {source.suffix.lower() for source in sources}
    kinds = [_FIRMWARE_SUFFIXES, {VERILOG_SUFFIX}]
    if len(sources) == 1:
        kinds.append(set(IMAGE_SUFFIXES))
    if not sources or not any(suffixes <= kind for kind in kinds):
        raise InputError(
            f"{given_path} must be C and assembly, or Verilog, or one .elf or .hex. "
            "See docs/firmware.md."
        )
