"""The command line: argument parsing and printing. Anything it does is one call from Python too."""

import json
import os
import sys
from importlib import import_module

from ..common.errors import BenchError, InputError, LeakbenchError


def main() -> None:
    # Idle BLAS threads spin, and would take cores from our own kernels.
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "12")
    try:
        for commands in ("capturing", "analysing", "judging"):
            import_module(f".{commands}", __name__)
        import_module(".command", __name__).app(prog_name="leakbench")
    except KeyboardInterrupt:
        sys.exit(130)
    except LeakbenchError as error:
        _fail(error)
    except MemoryError:
        _fail(InputError("Out of memory. Lower LEAKBENCH_MEMORY_MB, or crop with --window."))
    except OSError as error:
        kind = (
            InputError
            if isinstance(
                error, PermissionError | NotADirectoryError | FileExistsError | FileNotFoundError
            )
            else BenchError
        )
        _fail(
            kind(
                f"{error.filename or 'A file'}: {error.strerror or error}. Check the path "
                "and the disk."
            )
        )


def _fail(error: LeakbenchError) -> None:
    print(f"Error: {error}", file=sys.stderr)
    if "--json" in sys.argv:
        print(json.dumps({"error": str(error), "exit_status": error.exit_status}))
    sys.exit(error.exit_status)
