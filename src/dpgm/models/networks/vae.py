"""The variational autoencoder."""

from typing import Any, ClassVar

from dpgm.models.networks.variational_model import VariationalModel
from dpgm.models.options.latent import VAEOptions


class VAE(VariationalModel, VAEOptions):
    """A deep generative model of tables, images or texts, fitted by any learning rule.

    >>> vae = VAE(n_components=20, skip=True, rule="rem", n_particles=50).fit(x)
    >>> vae.transform(x), vae.sample(64), vae.score_samples(x)

    `skip=True` is the Skip-VAE, `refine_steps=10` the SA-VAE, and `rule="iwae"` the IWAE. `VAEOptions` and its bases
    describe the options, and `LatentModel` and `VariationalModel` the attributes.
    """

    _takes_texts: ClassVar[bool] = True

    def _settled(self, coder: Any) -> dict[str, Any]:
        usual = "lstm" if coder.codec.kind == "texts" else "mlp"
        return {"network": usual} if self.network == "auto" else {}
