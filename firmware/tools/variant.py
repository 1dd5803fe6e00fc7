"""A variant: one implementation of a cipher, and what it takes to build it."""

from dataclasses import dataclass
from pathlib import Path

from ...ciphers import NO_CIPHER, Cipher, get_cipher, no_cipher
from ...common.errors import InputError, unknown
from ...common.errors.arguments import methods_name_wrong_arguments
from .cores.module import Module
from .glue import Glue
from .lengths import Lengths

NO_COUNTERMEASURE = "none"
COUNTERMEASURES = ("masking", "shuffling", "delays", NO_COUNTERMEASURE)
VERILOG_SUFFIXES = (".v", ".sv")
ELF_SUFFIX = ".elf"
IMAGE_SUFFIXES = (ELF_SUFFIX, ".hex", ".ihex")

FIRMWARE_FOLDER = Path(__file__).parent.parent
"""Holds all the C and Verilog that ships with leakbench."""
BUNDLED_FOLDER = FIRMWARE_FOLDER / "variants"


@methods_name_wrong_arguments
@dataclass(frozen=True)
class Variant:
    """One implementation of a cipher: firmware in C or assembly, a ready image, or a Verilog core.

    Wherever a variant is asked for, its name or a path will do too. Make a `Variant` to describe
    your code in Python rather than in a TOML file, and give it to `register` to make its name
    known. The files are not read until it is built.

    Attributes:
        name: What it is called in sets, tables and the names of built files.
        ciphers: The names of the ciphers that it computes, the default first. In firmware, the
            length of the key selects among them.
        sources: C and assembly files that implement `leakbench.h`, or one ready image (an ELF or
            Intel HEX file), or Verilog files.
        summary: A few words on what it is, for `leakbench list`.
        defines: Macros for its sources, each `NAME` or `NAME=VALUE`.
        include: Further folders in which to look for included files.
        countermeasures: Any of `masking`, `shuffling` and `delays`. They tell an evaluation which
            attacks to try. Without any it tries them all in the end, which `none` spares it.
        top: A core's top module. By default it is the one that no other module instantiates.
        glue: What calls code that does not implement `leakbench.h`. It is set for a folder in
            NIST's format, and for a description that has a `[function]`.
        cflags: Further flags for compiling its sources, a word each.
        ldflags: Further flags for linking, a word each.
        libraries: Static libraries and object files (`.a` and `.o`) to link. With any, `sources`
            may be empty.
        cc: Its compiler, unless a build asks for another than `clang`: `clang`, `gcc`, or the
            path of a gcc for Arm or of a clang.
        opt: Its optimisation level, unless a build asks for another than `O2`.
        module: What a core's ports are for. It is set for a description that has a `[module]`.
        lengths: The sizes of an algorithm with no reference. It is set for a description that has
            `[lengths]`.

    Raises:
        InputError: The ciphers or the sources are missing, a countermeasure is unknown, or a core
            or a ready image has settings for a compiler.

    Example:
        >>> import leakbench as lb
        >>> mine = lb.Variant(
        ...     "my-aes", ("aes128", "aes256"), ("aes.c",), countermeasures=("masking",)
        ... )
        >>> mine.hardware, mine.randomised
        (False, True)
        >>> mine.cipher(key=bytes(32)).name
        'aes256'
    """

    name: str
    ciphers: tuple[str, ...]
    sources: tuple[Path, ...]
    summary: str = ""
    defines: tuple[str, ...] = ()
    include: tuple[Path, ...] = ()
    countermeasures: tuple[str, ...] = ()
    top: str | None = None
    glue: Glue | None = None
    cflags: tuple[str, ...] = ()
    ldflags: tuple[str, ...] = ()
    libraries: tuple[Path, ...] = ()
    cc: str | None = None
    opt: str | None = None
    module: Module | None = None
    lengths: Lengths | None = None

    def __post_init__(self) -> None:
        # Paths may be given as text. The class is frozen, so plain assignment would fail.
        object.__setattr__(self, "sources", tuple(map(Path, self.sources)))
        object.__setattr__(self, "include", tuple(map(Path, self.include)))
        for name in ("cflags", "ldflags", "libraries"):
            if isinstance(getattr(self, name), str | Path):
                raise InputError(f"The {name} of {self.name} must be a list. Put them in one.")
        object.__setattr__(self, "cflags", tuple(self.cflags))
        object.__setattr__(self, "ldflags", tuple(self.ldflags))
        object.__setattr__(self, "libraries", tuple(map(Path, self.libraries)))
        has_code = self.sources or self.libraries
        if not has_code or not self.ciphers or isinstance(self.ciphers, str):
            raise InputError(f"{self.name} needs a list of ciphers and a list of sources.")
        has_build_settings = self.cflags or self.ldflags or self.libraries or self.cc or self.opt
        if has_build_settings and (self.hardware or self.prebuilt):
            raise InputError(
                f"{self.name} is not compiled from C, so it takes no cflags, ldflags, libraries, "
                "cc or opt. Drop them."
            )
        if isinstance(self.countermeasures, str):
            object.__setattr__(self, "countermeasures", (self.countermeasures,))
        for countermeasure in self.countermeasures:
            if countermeasure not in COUNTERMEASURES:
                raise unknown("countermeasure", countermeasure, COUNTERMEASURES)
        if NO_COUNTERMEASURE in self.countermeasures and len(set(self.countermeasures)) > 1:
            raise InputError(f"{self.name} lists `none` beside other countermeasures. Drop one.")

    @property
    def _first_file(self) -> Path:
        return (self.sources + self.libraries)[0]

    @property
    def hardware(self) -> bool:
        """Whether it is a core in Verilog, rather than firmware."""
        return self._first_file.suffix.lower() in VERILOG_SUFFIXES

    @property
    def prebuilt(self) -> bool:
        """Whether it is an ELF or Intel HEX file, which runs as it is, without our harness."""
        return self._first_file.suffix.lower() in IMAGE_SUFFIXES

    @property
    def randomised(self) -> bool:
        """Whether each trace needs a seed for `lb_random`.

        Bundled firmware needs one if it has countermeasures. Other firmware always gets one, since
        it may call `lb_random` without saying so and must never repeat its masks. A core gets
        one if its ports take shares or randomness. A ready image is trusted to keep its own
        generator.
        """
        if self.hardware:
            return self.module is not None and self.module.is_masked
        if self.prebuilt:
            return False
        if self.countermeasures:
            return True
        return bool(self.libraries) or not self._first_file.is_relative_to(BUNDLED_FOLDER)

    def cipher(self, name: str | None = None, key: bytes | None = None) -> Cipher:
        """The cipher that a name or a key selects; with neither, the default one.

        Args:
            name: One of `ciphers`, or `none` for code whose outputs are not to be checked.
            key: Selects the first cipher whose key has this length. `none` takes that length.

        Returns:
            The reference cipher.

        Raises:
            InputError: The variant does not compute that cipher, or takes no key of that length.
        """
        if not get_cipher(name or self.ciphers[0]).has_reference:
            return self._no_cipher(key)
        if name is None:
            candidates = [get_cipher(cipher_name) for cipher_name in self.ciphers]
        else:
            candidates = [get_cipher(name)]
            if self.lengths is not None:
                raise InputError(f"{self.name} has lengths in place of a cipher. Leave out {name}.")
            if candidates[0].name not in self.ciphers:
                raise InputError(f"{self.name} computes {', '.join(self.ciphers)}, not {name}.")
        if key is None:
            return candidates[0]
        for cipher in candidates:
            if cipher.key_bytes == len(key):
                return cipher
        sizes = " or ".join(str(cipher.key_bytes) for cipher in candidates)
        raise InputError(f"{name or self.name} needs a key of {sizes} bytes, not {len(key)}.")

    def _no_cipher(self, key: bytes | None) -> Cipher:
        """The cipher `none`, with the lengths of the variant's own cipher if it names one."""
        if stand_in := self._stand_in():
            if key is not None and len(key) != stand_in.key_bytes:
                raise InputError(
                    f"{self.name} takes {stand_in.key_bytes} bytes of key, not {len(key)}."
                )
            return stand_in
        own = get_cipher(self.ciphers[0])
        key_bytes = own.key_bytes if key is None else len(key)
        return no_cipher(key_bytes, own.data_bytes)

    def _stand_in(self) -> Cipher | None:
        """The cipher `none` with the code's own lengths, if it has any."""
        if self.hardware:
            return self._stand_in_of_core()
        shape = self.glue or self.lengths
        return None if shape is None else shape.stand_in()

    def _stand_in_of_core(self) -> Cipher:
        from .synthesis import synthesise  # which imports this module

        wiring = synthesise(self, NO_CIPHER).wiring
        if not wiring.is_serial:
            return wiring.stand_in()
        own = get_cipher(self.ciphers[0])
        if not own.has_reference:
            raise InputError(
                f"{self.name} has serial ports, which do not tell how long its inputs are. Name "
                "its cipher; docs/add-a-cipher.md says how to add one."
            )
        block_bytes = None if own.authenticated else own.data_bytes
        return no_cipher(own.key_bytes, own.data_bytes, own.nonce_bytes, own.tag_bytes, block_bytes)


def refusal_of(variant: Variant, operation: str) -> str | None:
    """Why the variant's `decrypt` or `set-key` cannot be measured; None if it may be."""
    shape = variant.glue or variant.lengths
    return None if shape is None else shape.refusal(operation)


def require_sources(variant: Variant) -> None:
    """Raise unless all of a variant's sources and libraries exist."""
    for source in variant.sources + variant.libraries:
        if not source.is_file():
            raise InputError(f"{variant.name} needs {source}, which does not exist.")
