"""Topics from your documents in seconds, and deep probabilistic graphical models."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__version__ = "0.1.0"

# Each name is imported on first use, so that the command starts at once.
_HOMES = {
    "Corpus": "dpgm.data.corpus",
    "ETM": "dpgm.models.etm",
    "InputError": "dpgm.errors",
    "LDA": "dpgm.models.lda",
    "document_table": "dpgm.results",
    "load": "dpgm.models.loading",
    "metrics": "dpgm.metrics",
    "read_corpus": "dpgm.data.reader",
    "write_report": "dpgm.report",
    "write_results": "dpgm.results",
}
__all__ = [
    "ETM",
    "LDA",
    "Corpus",
    "InputError",
    "document_table",
    "load",
    "metrics",
    "read_corpus",
    "write_report",
    "write_results",
]

if TYPE_CHECKING:
    from dpgm import metrics
    from dpgm.data.corpus import Corpus
    from dpgm.data.reader import read_corpus
    from dpgm.errors import InputError
    from dpgm.models.etm import ETM
    from dpgm.models.lda import LDA
    from dpgm.models.loading import load
    from dpgm.report import write_report
    from dpgm.results import document_table, write_results


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'dpgm' has no attribute {name!r}")
    module = import_module(_HOMES[name])
    return module if module.__name__ == f"dpgm.{name}" else getattr(module, name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
