"""From a variant's sources to an image, cached by content.

An image has two parts: the variant's own code, and the harness around it, which holds the start-up
code, the serial protocol and the trigger.
"""

import hashlib
import re
from collections.abc import Iterable
from pathlib import Path
from string import Template
from typing import NamedTuple

from ...ciphers import Cipher, get_cipher
from ...common import native
from ...common.errors import BenchError, choose, unknown
from ...common.files import building, cache_folder
from .board import DEFAULT_BOARD, Board, get_board
from .glue import Glue
from .image import Image
from .toolchain import OPTIMISATIONS, Toolchain, get_toolchain, run_tool
from .variant import ELF_SUFFIX, FIRMWARE_FOLDER, Variant, require_sources

BAUD = {"2.1": 230400, "1.1": 38400}
"""The baud rate of each version of SimpleSerial."""
DEFAULT_COMPILER = "clang"
DEFAULT_OPTIMISATION = "O2"
DEFAULT_PROTOCOL = "2.1"

_HEADERS = FIRMWARE_FOLDER / "include"
_HARNESS = FIRMWARE_FOLDER / "harness"
_HARNESS_MAIN = _HARNESS / "main.c"
_HARNESS_SOURCES = ("startup.c", "measure.S", "string.c", "random.c", "session.c", "batch.c")
_COMMON_FLAGS = (
    "-g",
    "-ffreestanding",
    "-ffunction-sections",
    "-fdata-sections",
    "-fomit-frame-pointer",
    "-fno-stack-protector",
    "-fno-unwind-tables",
    "-fno-strict-aliasing",
    "-DNDEBUG",
)
_LINK_FLAGS = ("-T", "image.ld", "-Wl,-e,reset", "-Wl,--gc-sections", "-g", "-o", "image.elf")

_DIGEST_DIGITS = 16
_LONGEST_SELECTABLE_KEY = 32
_IDENTITY_LIMIT = 56
"""An image's identity must fit one reply: REPLY_LIMIT in the harness's main.c."""

# C's #include, and the assembler's .include and .incbin, whose quotes are escaped inside asm().
_INCLUDE_BY_NAME = re.compile(rb'(?:include|incbin)\s*\\?["<]([^">\\\0\n]{1,200})\\?[">]')
_INCLUDE_BY_MACRO = re.compile(rb"#\s*include\s+\w")
_INCLUDABLE_SUFFIXES = (".c", ".h", ".inc")


class _Job(NamedTuple):
    """One source file, and the flags to compile it with."""

    source: Path
    flags: list[str]


def compile_image(
    variant: Variant,
    *,
    board: str | None = None,
    cc: str = DEFAULT_COMPILER,
    opt: str = DEFAULT_OPTIMISATION,
    protocol: str = DEFAULT_PROTOCOL,
    cipher: Cipher | None = None,
) -> Image:
    """Compile firmware for a board, with the settings that `build` explains.

    The same sources and settings give the cached image at once. A ready image is only checked.
    `cipher` gives the lengths of the inputs to a variant whose own cipher is `none`.
    """
    target = get_board(board or DEFAULT_BOARD)
    choose("protocol", protocol, BAUD)
    opt = opt.lstrip("-")
    if opt not in OPTIMISATIONS:
        raise unknown("optimisation level", opt, OPTIMISATIONS)
    require_sources(variant)
    if variant.prebuilt:
        file = variant.sources[0]
        image = Image(
            elf=file if file.suffix.lower() == ELF_SUFFIX else None,
            variant=variant,
            board=target,
            protocol=protocol,
            compiler="prebuilt",
            opt=None,
            identity=None,
        )
    else:
        toolchain = get_toolchain(cc, target.cpu)
        image = _compile(variant, target, toolchain, opt, protocol, _size_flags(variant, cipher))
    image.check_fit()
    return image


def _compile(
    variant: Variant,
    board: Board,
    toolchain: Toolchain,
    opt: str,
    protocol: str,
    size_flags: list[str],
) -> Image:
    variant_flags = [f"-{opt}", *size_flags, *_define_flags(variant.defines)]
    # The harness is the same at every level, so only the variant's code differs between builds.
    harness_flags = ["-Os", *size_flags, *_board_flags(board, protocol)]
    variant_sources = [source.absolute() for source in variant.sources]
    if variant.glue is not None:
        variant_sources.append(_glue_file(variant.glue))
    harness_sources = _harness_sources(board, protocol)
    variant_folders = [folder.absolute() for folder in variant.include] + [_HEADERS]
    linker_script = _linker_script(board)

    files = _with_includes(
        sources=[*variant_sources, *harness_sources, _HARNESS_MAIN],
        folders=[*variant_folders, _HARNESS],
    )
    settings = repr(
        (toolchain.version, board.cpu, _COMMON_FLAGS, variant_flags, harness_flags, linker_script)
    )
    identity = _identity(variant.name, settings, files)
    folder = _cache_entry(identity, files)
    if not folder.is_dir():
        variant_flags += _include_flags(variant_folders)
        harness_flags += _include_flags([_HEADERS, _HARNESS])
        jobs = [_Job(source, variant_flags) for source in variant_sources]
        jobs += [_Job(source, harness_flags) for source in harness_sources]
        jobs.append(_Job(_HARNESS_MAIN, [*harness_flags, f'-DLB_IDENTITY="{identity}"']))
        with building(folder) as scratch:
            (scratch / "image.ld").write_text(linker_script)
            objects = _compile_objects(toolchain, jobs, scratch)
            _link(toolchain, objects, scratch, variant.name)
    return Image(
        elf=folder / "image.elf",
        variant=variant,
        board=board,
        protocol=protocol,
        compiler=toolchain.version,
        opt=opt,
        identity=identity,
    )


def _glue_file(glue: Glue) -> Path:
    """The glue's source, in the cache. It stays there, so that a report can quote its lines."""
    text = glue.source()
    folder = cache_folder() / "glue" / _digest([text.encode()])
    if not folder.is_dir():
        with building(folder) as scratch:
            (scratch / "glue.c").write_text(text)
    return folder / "glue.c"


def _define_flags(macros: Iterable[str]) -> list[str]:
    return [f"-D{macro}" for macro in macros]


def _include_flags(folders: Iterable[Path]) -> list[str]:
    return [f"-I{folder}" for folder in folders]


def _size_flags(variant: Variant, chosen: Cipher | None) -> list[str]:
    """The lengths of the cipher's inputs and outputs, which the harness and the variant share."""
    cipher = variant.cipher()
    key_lengths = {get_cipher(name).key_bytes for name in variant.ciphers}
    if not cipher.has_reference:
        cipher = chosen or cipher
        key_lengths = {cipher.key_bytes}
    # Bit n - 1 says that a key of n bytes is allowed, beside one of LB_KEY_BYTES.
    key_sizes = sum(
        1 << (length - 1) for length in key_lengths if 1 <= length <= _LONGEST_SELECTABLE_KEY
    )
    flags = [
        f"-DLB_KEY_BYTES={cipher.key_bytes}",
        f"-DLB_KEY_SIZES={key_sizes:#x}u",
        f"-DLB_DATA_BYTES={cipher.data_bytes}",
        f"-DLB_NONCE_BYTES={cipher.nonce_bytes}",
        f"-DLB_TAG_BYTES={cipher.tag_bytes}",
    ]
    if cipher.ciphertext_bytes is not None:
        flags.append(f"-DLB_CIPHERTEXT_BYTES={cipher.ciphertext_bytes}")
    return flags


def _major_version(protocol: str) -> str:
    return protocol.partition(".")[0]


def _board_flags(board: Board, protocol: str) -> list[str]:
    """What the harness must know of the serial line and of the board."""
    return [
        f"-DLB_BAUD={BAUD[protocol]}",
        f"-DLB_PROTOCOL={_major_version(protocol)}",
        *_define_flags(board.defines),
        f"-DTRIGGER_PIN={board.trigger_pin}",
    ]


def _harness_sources(board: Board, protocol: str) -> list[Path]:
    """All but main.c, which alone is compiled with the image's identity."""
    sources = [_HARNESS / name for name in _HARNESS_SOURCES]
    sources.append(_HARNESS / f"simpleserial{_major_version(protocol)}.c")
    sources.append(FIRMWARE_FOLDER / "boards" / board.source)
    return sources


def _linker_script(board: Board) -> str:
    template = Template((_HARNESS / "image.ld").read_text())
    return template.substitute(
        flash_start=hex(board.flash_start),
        ram_start=hex(board.ram_start),
        ram_end=hex(board.ram_start + board.ram_kib * 1024),
    )


def _identity(variant_name: str, settings: str, files: list[Path]) -> str:
    """The build id and the variant's name. Where the files are makes no difference to it."""
    contents = [path.read_bytes() for path in files]
    build_id = _digest([settings.encode(), *contents])
    safe_name = re.sub(r"[^A-Za-z0-9._-]", "_", variant_name)
    return f"{build_id} {safe_name}"[:_IDENTITY_LIMIT]


def _cache_entry(identity: str, files: list[Path]) -> Path:
    """The folder of a build. It depends on the files' paths, which the debug information holds."""
    paths = [bytes(path) for path in files]
    return cache_folder() / "firmware" / _digest([identity.encode(), *paths])


def _digest(pieces: Iterable[bytes]) -> str:
    """Each piece is hashed on its own first, so that the borders between them count."""
    hashes = b"".join(hashlib.sha256(piece).digest() for piece in pieces)
    return hashlib.sha256(hashes).hexdigest()[:_DIGEST_DIGITS]


def _with_includes(sources: list[Path], folders: list[Path]) -> list[Path]:
    """The sources and every file that they could include.

    This errs towards too many files, since a stale image would mean a wrong verdict.
    """
    files = list(sources)
    for path in files:  # the list grows, so that included files are searched in their turn
        for candidate in _could_include(path, [path.parent, *folders]):
            if candidate.is_file() and candidate.resolve() not in files:
                files.append(candidate.resolve())
    return files


def _could_include(path: Path, folders: list[Path]) -> list[Path]:
    """The paths at which a compiler could look for what this file includes."""
    text = path.read_bytes()
    candidates = []
    for name in _INCLUDE_BY_NAME.findall(text):
        candidates += [folder / name.decode(errors="replace") for folder in folders]
    if _INCLUDE_BY_MACRO.search(text):  # a macro could name any file
        for folder in folders:
            inside = folder.rglob("*")
            candidates += sorted(file for file in inside if file.suffix in _INCLUDABLE_SUFFIXES)
    return candidates


def _compile_objects(toolchain: Toolchain, jobs: list[_Job], folder: Path) -> list[Path]:
    """An object file in `folder` for each job. They are numbered, as sources may share a name."""

    def compile_one(number: int) -> Path:
        source, flags = jobs[number]
        output = folder / f"{number}.o"
        command = [*toolchain.command, *_COMMON_FLAGS, *flags, "-c", source, "-o", output]
        run_tool(command, f"compiling {source.name}", FIRMWARE_FOLDER)
        return output

    return native.in_parallel(compile_one, range(len(jobs)))


def _link(toolchain: Toolchain, objects: list[Path], folder: Path, variant_name: str) -> None:
    """Make image.elf in `folder`, by the linker script image.ld there."""
    for flags in toolchain.link_flags:
        command = [*toolchain.command, *objects, *_LINK_FLAGS, *flags]
        try:
            run_tool(command, f"linking {variant_name}", folder)
            return
        except BenchError as error:
            # The runtime library's functions, such as __aeabi_uidiv, start with two underscores.
            needs_runtime = "symbol: __" in str(error)
            is_last_way = flags == toolchain.link_flags[-1]
            if is_last_way or not needs_runtime:
                raise
