import numpy as np
import pandas as pd
import pytest
from scipy.sparse import csr_array
from scipy.special import softmax
from sklearn.base import clone

import dpgm
from dpgm.em.prevalence import Covariates, fit_slopes, tilted
from dpgm.errors import InputError

KINDS = [dpgm.ETM, dpgm.LDA, dpgm.DynamicETM]


def means(model):
    return model.mean_components_


@pytest.mark.filterwarnings("ignore:Topic 1 is wider")
@pytest.mark.parametrize("kind", KINDS)
def test_seeds_choose_which_themes_get_topics_of_their_own(planted, as_corpus, kind, tmp_path):
    data = planted(n_topics=8)
    seeds = {"seventh": ["T7W3", "t7w8", "t7w12", "absent"], "second": "t2w5 t2w6"}
    model = kind(5, seed_words=seeds).fit(as_corpus(data.counts), times=np.arange(900) % 3)
    assert model.topic_names_[:2] == ["seventh", "second"]
    assert means(model)[:2].reshape(2, 8, 40).sum(axis=2).argmax(axis=1).tolist() == [7, 2]
    account = model.seed_account_
    assert (account["took_hold"].tolist(), account["missing"].tolist()) == (["yes", "yes"], [["absent"], []])
    model.save(tmp_path / "model.dpgm")
    assert dpgm.load(tmp_path / "model.dpgm").seed_table().equals(model.seed_table())


@pytest.mark.parametrize("strength", [0.1, 1, 100])
def test_no_strength_makes_an_unsupported_list_take_hold(planted, as_corpus, strength):
    seeds = {"mixed": ["t0w2", "t1w2", "t2w2", "t3w2"], "filler": ["t6w0", "t6w1", "t6w2"], "sound": ["t5w1", "t5w2"]}
    with pytest.warns(UserWarning, match="did not take hold") as caught:
        model = dpgm.ETM(8, seed_words=seeds, seed_strength=strength).fit(as_corpus(planted(filler=0.2).counts))
    assert model.seed_account_["took_hold"].tolist() == ["no", "no", "yes"]
    assert len(caught) == 2


def test_strength_decides_between_the_seeds_and_the_documents(planted, as_corpus):
    corpus, seeds = as_corpus(planted().counts), {"list": ["t0w0", "t0w1", "t0w2", "t1w9"]}
    weak, strong = (dpgm.ETM(6, seed_words=seeds, seed_strength=value).fit(corpus) for value in (0.01, 30))
    assert strong.components_[0, 49] > 2 * weak.components_[0, 49]


def test_lists_that_cannot_have_a_topic(letters):
    with pytest.warns(UserWarning, match="'opera' is in the vocabulary, so it has no topic"):
        model = dpgm.ETM(3, seed_words={"opera": ["aria"], "law": ["judge"]}).fit(letters)
    assert model.seed_account_["took_hold"].tolist() == ["no", "yes"]
    assert (model.topic_names_[0], model.seed_account_["topic"].isna().tolist()) == ("law", [True, False])
    with pytest.raises(InputError, match="None of the seed words"):
        dpgm.ETM(3, seed_words={"opera": ["aria"]}).fit(letters)
    with pytest.raises(InputError, match="2 lists"):
        dpgm.ETM(1, seed_words=["law: judge", "sea: ship"]).fit(letters)
    assert model.set_params(seed_words=None).fit(letters).seed_table().empty


def test_a_model_stores_its_seeds_and_not_their_path(letters, tmp_path):
    (tmp_path / "secret.txt").write_text("law: Judge, jury")
    dpgm.ETM(3, seed_words=tmp_path / "secret.txt").fit(letters).save(tmp_path / "model.dpgm")
    assert clone(dpgm.load(tmp_path / "model.dpgm")).seed_words == {"law": ["Judge", "jury"]}
    assert b"secret" not in (tmp_path / "model.dpgm").read_bytes()


@pytest.mark.parametrize("kind", KINDS)
def test_pools_find_topics_in_documents_of_one_word(planted, as_corpus, kind):
    data, random = planted(n_documents=240, length=24), np.random.default_rng(0)
    authors, words = (np.repeat(part, data.counts.data) for part in data.counts.nonzero())
    authors, words = random.permutation(np.column_stack([authors, words])).T
    counts = csr_array((np.ones(len(words)), (np.arange(len(words)), words)))
    corpus = as_corpus(
        counts, metadata=pd.DataFrame({"Author": np.where(authors < 5, None, authors)}), times=authors % 2
    )
    pooled, alone = (kind(6, pool=pool).fit(corpus) for pool in ("author", None))
    assert data.match(means(pooled))[1].mean() < 0.3 < 0.5 < data.match(means(alone))[1].mean()
    assert np.array_equal(pooled.transform(corpus), pooled.transform(as_corpus(counts, times=corpus.times)))


def test_a_pool_needs_a_column_that_repeats(letters):
    corpus = dpgm.Corpus.from_texts(letters, metadata={"number": range(90)})
    for documents, pool, cause in [(letters, "a", "have none"), (corpus, "a", "number"), (corpus, "number", "No two")]:
        with pytest.raises(InputError, match=cause):
            dpgm.ETM(3, pool=pool).fit(documents)


def test_slopes_are_those_of_the_planted_regression():
    random = np.random.default_rng(0)
    design, slopes = np.column_stack([np.ones(50), np.linspace(-1, 1, 50)]), random.normal(size=(2, 4))
    cells, kinds, priors = (
        random.integers(50, size=20_000),
        random.integers(2, size=20_000),
        random.random((2, 4)) + 0.2,
    )
    counts = random.multinomial(4, softmax(np.log(priors)[kinds] + design[cells] @ slopes, axis=1)).astype(float)
    found = fit_slopes(Covariates(csr_array(design), cells), counts, priors, kinds, None)
    np.testing.assert_allclose(found - found[:, :1], slopes - slopes[:, :1], atol=0.1)


def test_a_tilt_keeps_the_total_and_the_background():
    prior = np.array([0.1, 0.3, 2.0])
    result = tilted(prior, np.array([[0.0, 0.0], [900.0, 0.0]]))
    np.testing.assert_allclose(result, [prior, [0.385, 0.015, 2.0]])


@pytest.mark.parametrize("kind", KINDS)
def test_prevalence_helps_to_read_short_documents(planted, as_corpus, kind, tmp_path):
    random, topics = np.random.default_rng(0), planted().topics
    party, year = random.integers(2, size=3000), random.integers(1990, 1996, size=3000)
    logits = np.outer(party - 0.5, [4, -4, 2, -2, 0, 0]) + np.outer((year - 1992.5) ** 2 - 3, [0, 0, 0, 0, 0.4, -0.4])
    truth = np.array([random.dirichlet(row) for row in 1.5 * softmax(logits, axis=1)])
    table = pd.DataFrame({"party": np.array(["D", "R"])[party], "year": year})
    corpus = as_corpus(csr_array(random.multinomial(10, truth @ topics)), metadata=table, times=year)
    kind(6, prevalence="party + bs(year, 4)").fit(corpus[:2400]).save(tmp_path / "model.dpgm")
    model, held = dpgm.load(tmp_path / "model.dpgm"), corpus[2400:]
    plain = model.without_prevalence()
    assert model.perplexity(held) < 0.99 * plain.perplexity(held)

    blank = as_corpus(csr_array((3, 240)), metadata={"party": ["D", "R", "Whig"], "year": [1992] * 3}, times=[1992] * 3)
    democrat, republican, unseen = model.transform(blank)
    first = planted().match(means(model))[0][0]
    assert republican[first] > 10 * democrat[first]
    np.testing.assert_allclose(unseen, plain.transform(blank)[0])
    assert np.array_equal(model.transform(held.counts), plain.transform(held.counts))


def test_prevalence_names_a_missing_value(letters):
    corpus = dpgm.Corpus.from_texts(letters, metadata={"party": ["D", "R", None] + ["D"] * 87})
    with pytest.raises(InputError, match=r"party .* row 3"):
        dpgm.ETM(3, prevalence="party").fit(corpus)


def test_a_topic_that_its_seeds_do_not_lead_is_said_to_be_wider(planted, as_corpus, tmp_path):
    corpus = as_corpus(planted(4, 600).counts)
    seeds = {"minor": ["t0w30", "t0w31", "t0w32"], "major": ["t1w0", "t1w1", "t1w32"]}
    with pytest.warns(UserWarning, match="wider") as warned:
        model = dpgm.LDA(4, seed_words=seeds, seed_strength=0.1).fit(corpus)
    assert [str(warning.message)[:42] for warning in warned] == ["Topic 0 is wider than its name, 'minor': n"]
    assert model.seed_table()["rank"][3:5].tolist() == [1, 2]
    dpgm.write_report(model, corpus, tmp_path / "page.html")
    assert (tmp_path / "page.html").read_text("utf-8").count("wider than its name") == 1


def test_a_lists_name_counts_as_one_that_the_user_gave(letters):
    model = dpgm.ETM(3, seed_words={"sea": ["ship", "sail"]}).fit(letters)
    assert model.given_names_ == {0: "sea"}
    with pytest.raises(InputError, match="One is called 'sea'"):
        model.topic_number("Sea")
    assert model.merge_topics(["sea", 2]).topic_names_[0] == "sea"
