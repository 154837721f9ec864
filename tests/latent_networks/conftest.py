import pytest


@pytest.fixture(autouse=True)
def seeded_torch():
    pytest.importorskip("torch")
    from dpgm.inference.seeding import seeded

    with seeded(0, n_jobs=1):
        yield


@pytest.fixture
def stirred():
    """Give a module large random weights, so that every connection shows, and double precision."""

    def stir(module, spread=0.5):
        for weights in module.double().parameters():
            weights.data.normal_(std=spread)
        return module.eval()

    return stir


@pytest.fixture
def follows():
    """Whether counts of outcomes pass a chi-squared test against their probabilities. Rare ones are pooled."""
    from scipy.stats import chi2

    def test(counts, probabilities):
        expected = probabilities * counts.sum()
        is_common = expected >= 5
        seen = [*counts[is_common], counts.sum() - counts[is_common].sum()]
        wanted = [*expected[is_common], max(1.0, counts.sum() - expected[is_common].sum())]
        assert len(wanted) > 5
        return chi2.sf(float(sum((a - b) ** 2 / b for a, b in zip(seen, wanted, strict=True))), len(wanted) - 1) > 1e-3

    return test
