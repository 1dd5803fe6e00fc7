"""The two Cortex-M compilers behind one interface, and running any build tool."""

import importlib.metadata
import importlib.util
import os
import re
import resource
import shutil
import signal
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from ...common.errors import BenchError, choose
from ...common.files import cache_folder
from ...common.spelling import either, option

OPTIMISATIONS = ("O0", "O1", "O2", "O3", "Os")

_SHOWN_LINES = 30
"""How much of a failed tool's output is quoted: a few errors' worth, and about one screen."""
_OVER_THE_LIMIT = "A file outgrew the limit on its size. Raise that (ulimit -f), then try again."
_HINTS = {
    r"File too large|FileTooBig|File size limit": _OVER_THE_LIMIT,
    r"No space left|NoSpaceLeft|[Dd]isk ?[Qq]uota": "Make room on the disk, then try again.",
    r"(duplicate symbol|multiple definition of).{1,3}main\b": "The harness has main: remove yours.",
    r"undefined.*lb_(encrypt|set_key)": "Define lb_set_key and lb_encrypt, as in leakbench.h.",
    r"file not found|No such file|undefined (symbol|reference)": (
        "Name all your sources, in a folder or a variant.toml. There is no C library but string.h."
    ),
}
"""Advice for a failed build, by a pattern in the tool's errors. The first that matches is given."""


@dataclass(frozen=True)
class Toolchain:
    """A compiler, set up for one core.

    Attributes:
        version: Its name and version, as sets and baselines record them.
        command: The start of every command, for compiling and for linking.
        link_flags: The flags of each way to link. The next way is tried only if the compiler's
            runtime library was missing from the last.
    """

    version: str
    command: tuple[str, ...]
    link_flags: tuple[tuple[str, ...], ...]


def build_option(keyword: str, value: str | None = None) -> str:
    """A setting of the build, for a message. In Python, both `build` and `Setup` take these."""
    spelled = option(keyword, value)
    return either(python=f"{spelled} in build(...) or Setup(...)", command_line=spelled)


def _clang(cpu: str) -> Toolchain:
    """The clang inside Zig, which pip can install."""
    spec = importlib.util.find_spec("ziglang")
    if spec is None or spec.origin is None:
        raise BenchError("The clang compiler is missing. Run: pip install ziglang")
    zig = str(Path(spec.origin).with_name("zig"))
    zig_cpu = cpu.replace("-", "_")
    without_runtime = ("-nostdlib",)
    with_runtime = ()
    return Toolchain(
        version=f"clang (ziglang {importlib.metadata.version('ziglang')})",
        command=(
            zig,
            "cc",
            "-target",
            "thumb-freestanding-eabi",
            f"-mcpu={zig_cpu}",
            "-fno-sanitize=all",
        ),
        # Zig takes seconds to build its runtime library, which few images need.
        link_flags=(without_runtime, with_runtime),
    )


def _gcc(cpu: str) -> Toolchain:
    gcc = shutil.which("arm-none-eabi-gcc")
    if gcc is None:
        raise BenchError(
            "arm-none-eabi-gcc is not on PATH. Install it (Debian: apt install gcc-arm-none-eabi), "
            f"or use {build_option('cc', 'clang')}."
        )
    version = run_tool([gcc, "-dumpversion"], "asking gcc for its version").strip()
    with_runtime = ("-nostdlib", "-lgcc")
    return Toolchain(
        version=f"gcc {version}",
        command=(gcc, "-mthumb", f"-mcpu={cpu}", "-mfloat-abi=soft"),
        link_flags=(with_runtime,),
    )


COMPILERS = {"clang": _clang, "gcc": _gcc}


@cache
def get_toolchain(name: str, cpu: str) -> Toolchain:
    """The compiler called `name`, set up for a core such as `cortex-m4`."""
    set_up = choose("compiler", name, COMPILERS)
    return set_up(cpu)


def run_tool(command: Sequence[str | Path], doing: str, folder: Path | None = None) -> str:
    """Run a build tool and return its output. If it fails, raise with the end of that output.

    Args:
        command: The program and its arguments.
        doing: Completes "Failed while ...".
        folder: Where to run it.
    """
    zig_cache = str(cache_folder() / "zig")
    environment = os.environ | {"ZIG_GLOBAL_CACHE_DIR": zig_cache, "ZIG_LOCAL_CACHE_DIR": zig_cache}
    try:
        process = subprocess.run(
            command,
            cwd=folder,
            env=environment,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
            check=False,
        )
    except OSError as error:
        raise BenchError(f"Could not run {command[0]}: {error.strerror}. Reinstall it.") from None
    if process.returncode != 0:
        raise _failure(doing, process)
    return process.stdout


def _failure(doing: str, process: subprocess.CompletedProcess[str]) -> BenchError:
    output = (process.stdout + process.stderr).strip().splitlines()
    lines = [f"Failed while {doing}:", *output[-_SHOWN_LINES:]]
    # The limit kills a tool without a word, and Zig does not pass on what killed its compiler.
    size_limit, _ = resource.getrlimit(resource.RLIMIT_FSIZE)
    is_silent_under_a_limit = not output and size_limit != resource.RLIM_INFINITY
    if process.returncode == -signal.SIGXFSZ or is_silent_under_a_limit:
        lines.append(_OVER_THE_LIMIT)
    elif process.returncode < 0:
        lines.append(f"The system ended the tool: {signal.strsignal(-process.returncode)}.")
    for pattern, hint in _HINTS.items():
        if re.search(pattern, process.stderr):
            lines.append(hint)
            break
    return BenchError("\n".join(lines))
