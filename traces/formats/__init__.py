"""One module for each format, with `matches(path, head)` and `read(path, options)`."""

import struct
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ...common.errors import InputError, LeakbenchError
from ..traceset import TraceSet
from . import chipwhisperer, hdf5, lecroy, matlab, numpy_files, raw, riscure, table, tektronix
from .options import Options, damaged

# Strong signatures first. HDF5 comes before MATLAB, whose newest files are HDF5.
READERS = (chipwhisperer, numpy_files, hdf5, lecroy, tektronix, matlab, riscure, table)
WRITERS = {".h5": hdf5, ".hdf5": hdf5, ".npz": numpy_files, ".trs": riscure, ".cwp": chipwhisperer}
_PARSER_ERRORS = (
    ValueError, TypeError, LookupError, EOFError, OSError, ArithmeticError, RuntimeError,
    AttributeError, SyntaxError, struct.error, zlib.error, zipfile.BadZipFile,
)  # fmt: skip


@contextmanager
def parsing(path: Path) -> Iterator[None]:
    """Other people's parsers fail in many ways; the user needs to hear one."""
    try:
        yield
    except LeakbenchError:
        raise
    except (FileNotFoundError, PermissionError, IsADirectoryError) as error:
        raise InputError(f"Cannot open {error.filename or path}: {error.strerror}.") from None
    except _PARSER_ERRORS as error:
        raise damaged(path, error) from None


def read_file(path: Path, options: Options) -> TraceSet:
    with parsing(path):
        with path.open("rb") as file:
            head = file.read(4096)
        if not head:
            raise InputError(f"{path.name} is empty. Capture or export it again.")
        if options.dtype or options.shape:
            return raw.read(path, options)
        for reader in READERS:
            if reader.matches(path, head):
                return reader.read(path, options)
    raise InputError(
        f"{path.name} is in no format that leakbench reads (HDF5, .ets, .npy, .npz, .cwp, .trs, "
        ".mat, .trc, .wfm, CSV). If it is raw samples, give --dtype and --shape."
    )
