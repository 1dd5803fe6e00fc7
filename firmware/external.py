"""The user's own code as a variant: a source file, a folder of them, an ELF, or a TOML file."""

from pathlib import Path

from ..common.errors import InputError
from ..common.settings import checked, read_toml
from .variant import Variant

_SOFTWARE, _HARDWARE = (".c", ".s"), (".v",)
_DESCRIPTION = "variant.toml"
_KEYS = {
    "name": str, "cipher": [str], "sources": [str], "include": [str], "defines": [str],
    "countermeasures": [str], "top": str, "summary": str,
}  # fmt: skip


def from_path(path: Path, cipher: str | None) -> Variant:
    path = path.absolute()
    if not path.exists():
        raise InputError(f"{path} does not exist. Name a file, or a variant from `leakbench list`.")
    if (path / _DESCRIPTION).is_file() or path.suffix == ".toml":
        path = path / _DESCRIPTION if path.is_dir() else path
        given, folder = checked(read_toml(path), _KEYS, str(path)), path.parent
        name = folder.resolve().name if path.name == _DESCRIPTION else path.stem
        sources = [folder / source for source in given.get("sources", [])] or _inside(folder)
    else:
        given, folder, name = {}, path.parent, path.resolve().stem
        sources = _inside(path) if path.is_dir() else [path]
    endings = {source.suffix.lower() for source in sources}
    if not endings or not any(endings <= set(kind) for kind in (_SOFTWARE, _HARDWARE, (".elf",))):
        raise InputError(
            f"{path} must be C and assembly, or Verilog, or one .elf. See docs/firmware.md."
        )
    return Variant(
        given.get("name", name),
        tuple(given.get("cipher", [cipher or "aes128"])),
        tuple(sources),
        given.get("summary", "your own"),
        tuple(given.get("defines", ())),
        tuple(folder / each for each in given.get("include", ())),
        tuple(given.get("countermeasures", ())),
        given.get("top"),
    )


def _inside(folder: Path) -> list[Path]:
    return sorted(p for p in folder.iterdir() if p.suffix.lower() in (*_SOFTWARE, *_HARDWARE))
