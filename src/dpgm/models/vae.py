"""The variational autoencoder."""

from dataclasses import fields
from typing import ClassVar

from dpgm.models.options.latent import VAEOptions
from dpgm.models.options.sequences import SequenceOptions
from dpgm.models.variational_model import VariationalModel


class VAE(VariationalModel, VAEOptions):
    """A deep generative model of tables, images or texts, fitted by any learning rule.

    >>> vae = VAE(n_components=20, skip=True, rule="rem", n_particles=50).fit(x)
    >>> vae.transform(x), vae.sample(64), vae.score_samples(x)

    `skip=True` is the Skip-VAE, `refine_steps=10` the SA-VAE, and `rule="iwae"` the IWAE. `VAEOptions` and its bases
    describe the options, and `LatentModel` and `VariationalModel` the attributes.
    """

    _takes_texts: ClassVar[bool] = True

    def unused_options(self) -> set[str]:
        if not hasattr(self, "kind_"):
            return super().unused_options()
        of_texts = {option.name for option in fields(SequenceOptions)}
        return super().unused_options() | ({"likelihood", "activation"} if self.kind_ == "texts" else of_texts)
