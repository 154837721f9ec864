"""Every model, by its name in the command. Nothing is imported until it is asked for."""

from importlib import import_module
from typing import Any, Literal, NamedTuple

# The newest format of a model file that can be read.
# A file takes the oldest version that holds it, so that older releases read it too.
FORMAT_VERSION = 3

Family = Literal["static", "dynamic", "sequence", "latent", "generative"]


class Entry(NamedTuple):
    """An estimator's class and its module in `dpgm.models`, and the module in `dpgm.models.options` of its options."""

    class_name: str
    module: str
    options_module: str
    family: Family
    summary: str

    @property
    def estimator(self) -> Any:
        return getattr(import_module(f"dpgm.models.{self.module}"), self.class_name)

    @property
    def options(self) -> Any:
        return getattr(import_module(f"dpgm.models.options.{self.options_module}"), f"{self.class_name}Options")


MODELS = {
    "etm": Entry("ETM", "static.etm", "topics", "static", "the embedded topic model"),
    "lda": Entry("LDA", "static.lda", "topics", "static", "latent Dirichlet allocation"),
    "nvdm": Entry("NVDM", "static.nvdm", "topics", "static", "the neural variational document model"),
    "prodlda": Entry("ProdLDA", "static.prodlda", "topics", "static", "LDA with a product of experts"),
    "dynamic-etm": Entry(
        "DynamicETM", "dynamic.dynamic_etm", "dynamic", "dynamic", "embedded topics that change over time"
    ),
    "dynamic-lda": Entry("DynamicLDA", "dynamic.dynamic_lda", "dynamic", "dynamic", "LDA's topics, changing over time"),
    "topic-rnn": Entry("TopicRNN", "networks.topic_rnn", "sequences", "sequence", "a language model with topics"),
    "vae": Entry("VAE", "networks.vae", "latent", "latent", "a variational autoencoder"),
    "efpca": Entry("EFPCA", "networks.efpca", "latent", "latent", "exponential-family PCA"),
    "autoencoder": Entry("AutoEncoder", "networks.autoencoder", "latent", "latent", "a plain or denoising autoencoder"),
    "gan": Entry("GAN", "networks.gan", "adversarial", "generative", "a generative adversarial network"),
    "presgan": Entry("PresGAN", "networks.presgan", "adversarial", "generative", "a prescribed adversarial network"),
    "rbm": Entry("RBM", "networks.rbm", "energy", "generative", "a restricted Boltzmann machine"),
}
_NAMES = {entry.class_name: name for name, entry in MODELS.items()}


def estimator(class_name: str) -> Any:
    """Return the estimator class of that name, or None if there is none."""
    return MODELS[_NAMES[class_name]].estimator if class_name in _NAMES else None


def name_of(model: Any) -> str:
    """Return what `--model` calls an estimator, or the one that it derives from."""
    return next(_NAMES[kind.__name__] for kind in type(model).__mro__ if kind.__name__ in _NAMES)


def family_of(model: Any) -> Family:
    return MODELS[name_of(model)].family
