"""Writing a set in the format that the file's name asks for."""

from pathlib import Path

from ..common import progress
from ..common.errors import BenchError, choose
from ..common.files import PathLike, refuse_overwrite
from .formats import WRITERS
from .loading import Source, as_set


def save(traces: Source, path: PathLike, *, force: bool = False) -> Path:
    """Write a set as .h5 (the store), .npz, .trs or .cwp. The file appears only when whole."""
    path = Path(path)
    writer = choose("ending for an output file", path.suffix.lower(), WRITERS)
    refuse_overwrite(path, force)
    traces = as_set(traces)
    with progress.task(f"Writing {path.name}", len(traces)) as task:
        try:
            writer.write(traces, path, task.advance)
        except OSError as error:
            raise BenchError(
                f"Cannot write {path}: {error.strerror}. Nothing was changed."
            ) from None
    return path
