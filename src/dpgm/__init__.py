"""Topics from your documents in seconds, and deep probabilistic graphical models."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from dpgm.models import catalog as _catalog

__version__ = "0.4.0"

# Each name is imported on first use, so that the command starts at once.
_HOMES = {
    **{entry.class_name: f"dpgm.models.{entry.module}" for entry in _catalog.MODELS.values()},
    "Corpus": "dpgm.data.corpus",
    "DivergenceError": "dpgm.errors",
    "InputError": "dpgm.errors",
    "WordVectors": "dpgm.embeddings.vectors",
    "consensus": "dpgm.analysis.consensus",
    "distributed": "dpgm.neural",
    "document_fit": "dpgm.analysis.reading",
    "document_table": "dpgm.results",
    "effects": "dpgm.analysis.effects",
    "embed": "dpgm.models.word_vectors",
    "figures": "dpgm.report.figures",
    "inference": "dpgm.inference",
    "least_explained": "dpgm.analysis.reading",
    "load": "dpgm.models.loading",
    "metrics": "dpgm.metrics",
    "read_corpus": "dpgm.data.reader",
    "repeat": "dpgm.cli.repeating",
    "representative_documents": "dpgm.analysis.reading",
    "save_figures": "dpgm.report.figures",
    "similar_documents": "dpgm.analysis.reading",
    "stability": "dpgm.analysis.stability",
    "sweep": "dpgm.analysis.sweep",
    "tidy_documents": "dpgm.analysis.tidy",
    "tidy_words": "dpgm.analysis.tidy",
    "topic_tree": "dpgm.analysis.tree",
    "write_report": "dpgm.report",
    "write_results": "dpgm.results",
}
# `inference` is not here, since `from dpgm import *` and `help(dpgm)` must work without torch.
__all__ = [
    "EFPCA",
    "ETM",
    "GAN",
    "LDA",
    "NVDM",
    "RBM",
    "VAE",
    "AutoEncoder",
    "Corpus",
    "DivergenceError",
    "DynamicETM",
    "DynamicLDA",
    "InputError",
    "PresGAN",
    "ProdLDA",
    "TopicRNN",
    "WordVectors",
    "consensus",
    "distributed",
    "document_fit",
    "document_table",
    "effects",
    "embed",
    "figures",
    "least_explained",
    "load",
    "metrics",
    "read_corpus",
    "repeat",
    "representative_documents",
    "save_figures",
    "similar_documents",
    "stability",
    "sweep",
    "tidy_documents",
    "tidy_words",
    "topic_tree",
    "write_report",
    "write_results",
]

if TYPE_CHECKING:
    from dpgm import inference as inference
    from dpgm import metrics
    from dpgm.analysis.consensus import consensus
    from dpgm.analysis.effects import effects
    from dpgm.analysis.reading import document_fit, least_explained, representative_documents, similar_documents
    from dpgm.analysis.stability import stability
    from dpgm.analysis.sweep import sweep
    from dpgm.analysis.tidy import tidy_documents, tidy_words
    from dpgm.analysis.tree import topic_tree
    from dpgm.cli.repeating import repeat
    from dpgm.data.corpus import Corpus
    from dpgm.data.reader import read_corpus
    from dpgm.embeddings.vectors import WordVectors
    from dpgm.errors import DivergenceError, InputError
    from dpgm.models.dynamic.dynamic_etm import DynamicETM
    from dpgm.models.dynamic.dynamic_lda import DynamicLDA
    from dpgm.models.loading import load
    from dpgm.models.networks.autoencoder import AutoEncoder
    from dpgm.models.networks.efpca import EFPCA
    from dpgm.models.networks.gan import GAN
    from dpgm.models.networks.presgan import PresGAN
    from dpgm.models.networks.rbm import RBM
    from dpgm.models.networks.topic_rnn import TopicRNN
    from dpgm.models.networks.vae import VAE
    from dpgm.models.static.etm import ETM
    from dpgm.models.static.lda import LDA
    from dpgm.models.static.nvdm import NVDM
    from dpgm.models.static.prodlda import ProdLDA
    from dpgm.models.word_vectors import embed
    from dpgm.neural import distributed
    from dpgm.report import write_report
    from dpgm.report.figures import figures, save_figures
    from dpgm.results import document_table, write_results


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'dpgm' has no attribute {name!r}")
    if name == "inference":
        import_module("dpgm.neural").require_torch("dpgm.inference")
    module = import_module(_HOMES[name])
    return module if module.__name__ == f"dpgm.{name}" else getattr(module, name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
