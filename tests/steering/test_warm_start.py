import numpy as np
import pytest

import dpgm
from dpgm.em.recipe import Start
from dpgm.errors import InputError


@pytest.mark.parametrize("kind", [dpgm.ETM, dpgm.LDA, dpgm.DynamicETM])
def test_given_topics_are_improved_and_keep_their_order(planted, kind):
    data, order = planted(), [3, 0, 5, 1, 4, 2]
    blurred = data.topics[order] + data.topics.mean(axis=0)
    model = kind().fit_from(data.counts, Start(blurred), times=np.arange(900) % 3)
    matched, distances = data.match(model.mean_components_)
    assert matched[order].tolist() == list(range(6))
    assert distances.max() < 0.15


def test_missing_topics_come_from_splits_and_spare_ones_are_merged(planted):
    data = planted()
    for given in (np.vstack([data.topics[:4], data.topics[4:].sum(axis=0)]), data.topics[[0, 1, 2, 3, 4, 5, 5]]):
        model = dpgm.ETM(6).fit_from(data.counts, Start(given, keep_order=False))
        assert data.match(model.components_)[1].max() < 0.15
        assert (np.diff(model.topic_shares_) <= 0).all()


def test_a_shared_decomposition_serves_other_rows(planted, monkeypatch):
    data = planted()
    spectrum = dpgm.ETM().decompose(data.counts)
    monkeypatch.delattr("dpgm.embeddings.spectral.directions")
    model = dpgm.ETM(6).fit_from(data.counts[:700], Start(spectrum=spectrum))
    assert data.match(model.components_)[1].max() < 0.15


def test_a_start_serves_one_fit_and_must_suit_it(planted):
    data, model = planted(), dpgm.ETM(6)
    with pytest.raises(InputError, match="shape"):
        model.fit_from(data.counts, Start(data.topics[:, :-1]))
    assert np.array_equal(model.fit(data.counts).components_, dpgm.ETM(6).fit(data.counts).components_)
    with pytest.raises(InputError, match="EM"):
        dpgm.LDA(inference="cavi").fit_from(data.counts, Start(data.topics))
