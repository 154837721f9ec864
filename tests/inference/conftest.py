import pytest
import torch
from torch.distributions import MultivariateNormal, Normal

from dpgm.inference import Conditioned


@pytest.fixture(autouse=True)
def seed():
    with torch.random.fork_rng([]):
        torch.manual_seed(0)
        yield


class LinearGaussian:
    """z ~ N(0, I), x ~ N(Wz, I) and one x, with a diagonal proposal that is somewhat off."""

    def __init__(self):
        self.x = torch.tensor([1.0, -0.5, 0.8], dtype=torch.float64)
        self.start = {
            "loadings": self.x.new_tensor([[0.9, 0.2], [-0.3, 0.7], [0.5, 0.4]]),
            "mean": self.x.new_tensor([0.3, 0.2]),
            "log_scale": self.x.new_tensor([0.0, -0.05]),
        }

    def copies(self, n):
        """A copy of each parameter for each row, so that one backward pass gives `n` independent gradients."""
        return [value.expand(n, *value.shape).clone().requires_grad_() for value in self.start.values()]

    def condition(self, loadings, mean, log_scale, offset=0.0):
        def log_likelihood(latents):
            return Normal(torch.einsum("bij,kbj->kbi", loadings, latents), 1).log_prob(self.x).sum(-1) + offset

        return Conditioned(Normal(self.x.new_zeros(2), 1), Normal(mean, log_scale.exp()), log_likelihood)

    def gradients(self, rule, n, offset=0.0):
        """Rows of the loadings', the mean's and the log-scale's directions of ascent."""
        parameters = self.copies(n)
        found = torch.autograd.grad(-n * rule(self.condition(*parameters, offset)).total, parameters)
        return torch.cat([gradient.flatten(1) for gradient in found], 1)

    def exact_gradient(self, objective):
        """Differentiate objective(log p(x), posterior, proposal) in closed form."""
        parameters = loadings, mean, log_scale = [value.clone().requires_grad_() for value in self.start.values()]
        proposal = MultivariateNormal(mean, scale_tril=log_scale.exp().diag())
        value = objective(self.log_evidence(loadings), self.posterior(loadings), proposal)
        return torch.cat([part.flatten() for part in torch.autograd.grad(value, parameters, materialize_grads=True)])

    def log_evidence(self, loadings):
        return MultivariateNormal(0 * self.x, loadings @ loadings.T + torch.eye(3)).log_prob(self.x)

    def posterior(self, loadings):
        covariance = torch.linalg.inv(loadings.T @ loadings + torch.eye(2))
        return MultivariateNormal(covariance @ loadings.T @ self.x, covariance)


@pytest.fixture
def linear():
    return LinearGaussian()
