"""Reading a user's compiler and linker flags: the paths in them, and what they say of the build."""

import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from ....common.errors import InputError
from ..toolchain import FPU

INCLUDE_FOLDER_OPTIONS = ("-I", "-iquote", "-isystem", "-idirafter", "-Wa,-I")
INCLUDE_FILE_OPTIONS = ("-include", "-imacros")
_PATH_OPTIONS = (*INCLUDE_FOLDER_OPTIONS, *INCLUDE_FILE_OPTIONS, "-L", "-Wl,-L")
_TAKE_THE_NEXT_WORD = ("-l", "-D", "-U")
_LINKED_FILE = re.compile(r"[^-].*\.[ao]")

_REFUSALS = {
    r"-[cSEo]": "leakbench chooses the steps and the output files. Drop it",
    r"(-Wl,(.*,)?)?(-T|--script).*": (
        "The harness has its own linker script. Drop it, or link the firmware yourself and give "
        "the ELF file"
    ),
    r"(-W[la],)?@.*": "A change to that file would go unnoticed. Give the flags themselves",
    r"-marm|-mbig-endian": "The boards run little-endian Thumb code only. Drop it",
    r"-mfloat-abi=(?!(soft|softfp|hard)$).*": "Choose soft, softfp or hard",
    rf"-mfpu=(?!({FPU}|auto)$).*": f"The only FPU on any board is {FPU}. Name that",
}


class Flag(NamedTuple):
    """A flag, apart from any path that it takes. A file that is named alone has no option."""

    option: str
    path: Path | None = None

    def __str__(self) -> str:
        return f"{self.option}{self.path or ''}"


def read_flags(words: Iterable[str]) -> Iterator[Flag]:
    """Each flag, whether its path is joined to it or is the next word."""
    remaining = iter(words)
    for word in remaining:
        for pattern, reason in _REFUSALS.items():
            if re.fullmatch(pattern, word):
                raise InputError(f"The flag {word} cannot be used. {reason}.")
        option = next((each for each in _PATH_OPTIONS if word.startswith(each)), None)
        if option is not None:
            path = word.removeprefix(option).removeprefix(",") or next(remaining, "")
            if not path:
                raise InputError(f"The flag {word} lacks its path. Add it.")
            yield Flag(option, Path(path))
        elif word in _TAKE_THE_NEXT_WORD:
            yield Flag(word + next(remaining, ""))
        elif _LINKED_FILE.fullmatch(word):
            yield Flag("", Path(word))
        else:
            yield Flag(word)


def with_absolute_paths(words: Iterable[str], folder: Path) -> tuple[str, ...]:
    """The flags, with each path taken from `folder` and joined to its option."""
    flags = []
    for option, path in read_flags(words):
        # A file to include may instead be one that the compiler finds, such as stdint.h.
        if path is not None and (option not in INCLUDE_FILE_OPTIONS or (folder / path).exists()):
            path = folder.absolute() / path
        flags.append(str(Flag(option, path)))
    return tuple(flags)


def without_paths(words: Iterable[str]) -> list[str]:
    """The flags with only the last part of each path, so that moving the files changes nothing."""
    return [option + (path.name if path else "") for option, path in read_flags(words)]


def paths_of(words: Iterable[str], options: Sequence[str]) -> list[Path]:
    """The paths that are given to any of these options."""
    return [path for option, path in read_flags(words) if path and option in options]


def linked_files(words: Sequence[str]) -> list[Path]:
    """The libraries that linker flags name, by their path or with -l in a folder of -L."""
    names = re.findall(r"(?m)(?:^|,)-l([^,\n]+)", "\n".join(words))
    file_names = [name[1:] if name.startswith(":") else f"lib{name}.a" for name in names]
    folders = paths_of(words, ["-L", "-Wl,-L"])
    candidates = [folder / name for folder in folders for name in file_names]
    return paths_of(words, [""]) + [path for path in candidates if path.is_file()]


def level_in(words: Iterable[str]) -> str | None:
    """The last optimisation level among the flags."""
    levels = [word[1:] for word in words if word.startswith("-O")]
    if not levels:
        return None
    return "O1" if levels[-1] == "O" else levels[-1]


def float_abi_in(words: Iterable[str]) -> str:
    """How floating-point numbers are passed, which all the code of an image must agree on."""
    chosen = [word.partition("=")[2] for word in words if word.startswith("-mfloat-abi=")]
    return chosen[-1] if chosen else "soft"


def for_sources_alone(words: Iterable[str]) -> list[str]:
    """All but those that the build has taken over: the level, and those for floating point."""
    return [word for word in words if not word.startswith(("-O", "-mfloat-abi=", "-mfpu="))]


def link_time_flags(words: Iterable[str]) -> list[str]:
    """Those that the linker needs too, since it then generates the code."""
    return [word for word in words if word.startswith("-flto")]


def preprocessor_flags(words: Iterable[str]) -> list[str]:
    """Those that define macros or include files, which any compiler takes."""
    options = ("-D", "-U", "-I", "-i")
    return [word for word in words if word.startswith(options)]
