"""What all results share: JSON, text, a plot, and showing themselves in a notebook."""

import html
from abc import ABC, abstractmethod
from typing import Any

from ...common.files import PathLike
from ...traces import TraceSet
from ...traces.inspection import power_model_words
from . import figures

RESULT_VERSION = 1


class Result(ABC):
    """A result prints as text, turns into JSON, plots itself and shows itself in a notebook."""

    @abstractmethod
    def to_json(self) -> dict[str, Any]:
        """The result as plain values, with no NaN: what the command prints under `--json`."""

    @abstractmethod
    def __str__(self) -> str: ...

    @abstractmethod
    def plot(self, ax: Any = None) -> Any:
        """Draw on a Matplotlib axis, or on a new one, and return it."""

    def save_plot(self, path: PathLike, *, force: bool = False) -> None:
        """Write what `plot` draws into a file.

        Args:
            path: A name that ends in .png, .svg or .pdf.
            force: Replace a file that is there.
        """
        figures.save(self.plot, path, force)

    def _repr_html_(self) -> str:
        return f"<pre>{html.escape(str(self))}</pre>{figures.as_html(self.plot, 'plot')}"

    def _repr_mimebundle_(self, **_: Any) -> dict[str, str]:
        return {"text/plain": str(self)}  # IPython would prefer a dataclass's own repr


def source_of(traces: TraceSet) -> dict[str, Any]:
    """Enough to tell later which data a result came from, and how that was made."""
    return {"name": traces.name, "fingerprint": traces.fingerprint(), **traces.meta}


def origin(source: dict[str, Any]) -> str:
    """A few words on where the traces came from."""
    name = str(source.get("variant") or source.get("name") or "")
    if not source.get("simulated"):
        return name
    model = power_model_words(source)
    return f"{name}, simulated with {model}" if model else f"{name}, simulated"
