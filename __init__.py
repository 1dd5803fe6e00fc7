"""Side-channel evaluation for lightweight cryptography. docs/api.md describes these names."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from .common import VERSION as __version__

if TYPE_CHECKING:
    pass

# Each loads on first use, so that the command line starts at once.
_HOMES = {
    ".analysis.cpa": "cpa",
    ".analysis.alignment": "align",
    ".analysis.preprocess": "bandpass crop integrate reject_outliers resample",
    ".analysis.profiled": "profile",
    ".analysis.snr": "snr",
    ".common.cluster": "cluster",
    ".analysis.tvla": "tvla",
    ".analysis.ttest": "TTest",
    ".capture": "Setup record",
    ".capture.lab.virtual": "Faults VirtualScope",
    ".common.errors": "BenchError InputError LeakbenchError",
    ".firmware": "Variant build",
    ".traces": "TraceSet info load save",
}


def __getattr__(name: str) -> Any:
    for module, names in _HOMES.items():
        if name in names.split():
            return getattr(import_module(module, __name__), name)
    raise AttributeError(f"leakbench has no {name!r}")
