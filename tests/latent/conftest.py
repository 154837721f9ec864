from dataclasses import dataclass

import numpy as np
import pytest
from scipy import stats


@dataclass
class Factors:
    """Rows of a linear-Gaussian model, and their true mean log-density."""

    train: np.ndarray
    test: np.ndarray
    loadings: np.ndarray
    log_density: float


@pytest.fixture(scope="session")
def factors():
    random = np.random.default_rng(0)
    loadings, mean = random.normal(size=(2, 6)), random.normal(size=6)
    rows = random.normal(size=(3300, 2)) @ loadings + mean + 0.5 * random.normal(size=(3300, 6))
    truth = stats.multivariate_normal(mean, loadings.T @ loadings + 0.25 * np.eye(6))
    return Factors(rows[:3000], rows[3000:], loadings, truth.logpdf(rows[3000:]).mean())


@pytest.fixture(scope="session")
def quick():
    """Options under which a small problem is fitted in a second."""
    return {"hidden_size": 48, "max_epochs": 6, "learning_rate": 0.007, "batch_size": 75, "n_jobs": 1}
