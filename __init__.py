"""Side-channel evaluation for lightweight cryptography.

The names in `__all__` are the public API, which docs/api.md describes; the subpackages are not.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from .common import VERSION

if TYPE_CHECKING:
    from .analysis.alignment import align
    from .analysis.attacks.bytewise import ByteAttack
    from .analysis.cpa import cpa
    from .analysis.models import TableModel
    from .analysis.preprocess import bandpass, crop, integrate, reject_outliers, resample
    from .analysis.profiled import profile
    from .analysis.snr import snr
    from .analysis.ttest import TTest
    from .analysis.tvla import tvla
    from .analysis.viewing import plot_traces
    from .capture import Setup, record
    from .capture.lab.virtual import Faults, VirtualScope
    from .ciphers import Cipher, block_operation, get_cipher
    from .common.cluster import cluster
    from .common.errors import BenchError, InputError, LeakbenchError
    from .evaluation.assessment import assess
    from .evaluation.costs import cost
    from .evaluation.doctor import doctor
    from .evaluation.evaluate import evaluate
    from .evaluation.experiments import experiment
    from .evaluation.extension import register
    from .evaluation.gate import regress
    from .evaluation.watch import Watch
    from .firmware import Variant, build
    from .traces import TraceSet, info, load, save

__version__ = VERSION
__all__ = [
    "BenchError",
    "ByteAttack",
    "Cipher",
    "Faults",
    "InputError",
    "LeakbenchError",
    "Setup",
    "TTest",
    "TableModel",
    "TraceSet",
    "Variant",
    "VirtualScope",
    "Watch",
    "align",
    "assess",
    "bandpass",
    "block_operation",
    "build",
    "cluster",
    "cost",
    "cpa",
    "crop",
    "doctor",
    "evaluate",
    "experiment",
    "get_cipher",
    "info",
    "integrate",
    "load",
    "plot_traces",
    "profile",
    "record",
    "register",
    "regress",
    "reject_outliers",
    "resample",
    "save",
    "snr",
    "tvla",
]
# Each loads on first use, so that the command line starts at once.
_HOMES = {
    ".analysis.alignment": "align",
    ".analysis.attacks.bytewise": "ByteAttack",
    ".analysis.cpa": "cpa",
    ".analysis.models": "TableModel",
    ".analysis.preprocess": "bandpass crop integrate reject_outliers resample",
    ".analysis.profiled": "profile",
    ".analysis.snr": "snr",
    ".analysis.ttest": "TTest",
    ".analysis.tvla": "tvla",
    ".analysis.viewing": "plot_traces",
    ".capture": "Setup record",
    ".capture.lab.virtual": "Faults VirtualScope",
    ".ciphers": "Cipher block_operation get_cipher",
    ".common.cluster": "cluster",
    ".common.errors": "BenchError InputError LeakbenchError",
    ".evaluation.assessment": "assess",
    ".evaluation.costs": "cost",
    ".evaluation.doctor": "doctor",
    ".evaluation.evaluate": "evaluate",
    ".evaluation.experiments": "experiment",
    ".evaluation.extension": "register",
    ".evaluation.gate": "regress",
    ".evaluation.watch": "Watch",
    ".firmware": "Variant build",
    ".traces": "TraceSet info load save",
}


def __getattr__(name: str) -> Any:
    for module, names in _HOMES.items():
        if name in names.split():
            return getattr(import_module(module, __name__), name)
    raise AttributeError(f"module 'leakbench' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
