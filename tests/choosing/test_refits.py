import pickle

import numpy as np
import pandas as pd
import pytest
from scipy.sparse import csr_array

import dpgm
from dpgm.analysis.stability_plan import quick_plan
from dpgm.analysis.tree import topic_tree
from dpgm.errors import InputError
from dpgm.report import write_report


@pytest.fixture(scope="module")
def six(planted):
    return planted(6, 400, 50)


@pytest.fixture(scope="module")
def noise():
    frequencies = 1 / np.arange(1, 301)
    return csr_array(np.random.default_rng(0).multinomial(60, frequencies / frequencies.sum(), 400))


def quickly(model, counts, **options):
    return dpgm.stability(model, counts, **{"n_refits": 4, "n_seeds": 0} | options)


@pytest.mark.parametrize(("kind", "n_topics"), [(dpgm.ETM, 3), (dpgm.ETM, 13), (dpgm.LDA, 7)])
def test_auto_finds_the_planted_number_and_is_the_plain_fit_of_it(planted, kind, n_topics):
    counts = planted(n_topics, 500, 50).counts
    model = kind("auto").fit(counts)
    assert (model.n_components, model.n_components_) == ("auto", n_topics)
    assert np.array_equal(model.components_, kind(n_topics).fit(counts).components_)


def test_auto_says_when_it_cannot_tell(noise):
    for counts in (noise[:200], noise[:6]):
        with pytest.warns(UserWarning, match="how many topics"):
            assert dpgm.ETM("auto").fit(counts).n_components_ == dpgm.ETM().fit(counts).n_components_


def test_a_sweep_peaks_at_the_planted_number_on_any_number_of_cores(six):
    found = dpgm.sweep(six.counts, [12, 3, 6], n_jobs=1)
    table = found.table.set_index("topics")
    assert (found.suggested, found.range, found.reason) == (6, (6, 6), "levels off")
    assert table["stability"].idxmax() == 6 == table["stable_topics"][6]
    assert table["perplexity"][3] > 1.2 * table["perplexity"][6]
    assert found.topics.groupby("topics")["share"].agg(["size", "sum"]).round(6).to_numpy().tolist() == [
        [3, 1],
        [6, 1],
        [12, 1],
    ]
    pd.testing.assert_frame_equal(found.table, dpgm.sweep(six.counts, [3, 6, 12], n_jobs=3).table)
    assert "Larger numbers were not tried" in dpgm.sweep(six.counts, [2, 5], sample=200).advice


def test_planted_topics_are_stable_but_spare_and_chance_ones_are_not(six, noise):
    assert quickly(dpgm.ETM(6).fit(six.counts), six.counts).scores.min() > 0.9
    spare = quickly(dpgm.ETM(14).fit(six.counts), six.counts)
    assert spare.verdicts.count("stable") <= 6 <= spare.verdicts.count("unstable")
    for model in (dpgm.ETM(3), dpgm.ETM(8), dpgm.LDA(8)):
        assert "stable" not in quickly(model.fit(noise), noise).verdicts


def test_a_topic_of_one_document_survives_other_seeds_but_not_other_documents(six):
    counts = np.pad(six.counts.toarray(), ((0, 1), (0, 30)))
    counts[-1, -30:] = 60
    model = dpgm.LDA(7).fit(counts)
    row = quickly(model, counts, n_seeds=2).table().iloc[model.components_[:, -30:].sum(axis=1).argmax()]
    assert row["seeds"] > 0.9 and row["verdict"] == "unstable"


def test_edited_topics_are_checked_under_their_numbers(six):
    model = dpgm.ETM(6).fit(six.counts).merge_topics([1, 4], "both").hide_topics([2]).split_topic(0, six.counts)
    table = quickly(model, six.counts).table(model).set_index("topic")
    assert table.index.tolist() == model.topic_numbers_.tolist() == [0, 1, 3, 5, 6]
    assert table.loc[1, ["name", "verdict"]].tolist() == ["both", "stable"]
    assert table["stability"][[0, 6]].min() < 0.25


def test_a_consensus_is_an_ordinary_model(six, tmp_path):
    asked = dpgm.ETM(6, random_state=3)
    model = dpgm.consensus(asked, six.counts, n_fits=4)
    assert not hasattr(asked, "vocabulary_") and model.get_params() == asked.get_params()
    assert six.match(model.components_)[1].max() < 0.15 and (np.diff(model.topic_shares_) <= 0).all()
    model.save(tmp_path / "model.dpgm")
    assert np.array_equal(dpgm.load(tmp_path / "model.dpgm").transform(six.counts), model.transform(six.counts))


def test_a_consensus_keeps_seeded_topics_first(letters):
    model = dpgm.consensus(dpgm.ETM(3, seed_words={"law": ["judge", "jury"]}), letters, n_fits=3)
    assert model.topic_names_[0] == "law" and "verdict" in model.top_words(8)[0]


def test_all_of_it_works_over_time(planted):
    counts, years = planted(4, 240, 40).counts, 1900 + np.arange(240) % 6
    assert dpgm.sweep(counts, [2, 4, 8], times=years).suggested == 4
    model = dpgm.consensus(dpgm.DynamicETM(4), counts, times=years, n_fits=2)
    assert model.components_.shape == (6, 4, 160) and len(topic_tree(model).branches) == 3
    assert quickly(model, counts, times=years, n_refits=2).verdicts == ["stable"] * 4
    with pytest.raises(InputError, match="--time"):
        quickly(model, counts)


def test_the_tree_joins_topics_that_share_words():
    random = np.random.default_rng(0)
    topics = np.hstack([np.kron(np.eye(6), np.ones(10)), np.kron(np.eye(3), np.ones((2, 5)))]) / 15
    words = [f"own{n}" for n in range(60)] + [f"{family}{n}" for family in "abc" for n in range(5)]
    model = dpgm.LDA(6).fit(dpgm.Corpus(random.multinomial(40, topics[np.arange(300) % 6]), words))
    tree, family = topic_tree(model), model.components_[:, 60:].argmax(axis=1) // 5
    assert len(tree.families()) == 3 and all(label in str(tree) for label in tree.labels)
    for row in tree.table().head(3).itertuples():
        (shared,) = set(family[row.topics])
        assert {word[0] for word in row.shared_words.split(", ")} == {"abc"[shared]}
    assert pickle.loads(pickle.dumps(tree)).labels == tree.labels
    assert str(topic_tree(model.merge_topics(range(6), "all"))) == "0: all"


def test_the_quick_check_depends_on_sizes_alone(six):
    model = dpgm.ETM(6).fit(six.counts)

    def plan(n_documents, n_words, length):
        columns = np.arange(n_documents * length) % n_words
        counts = csr_array(
            (
                np.ones(len(columns)),
                np.sort(columns.reshape(-1, length)).ravel(),
                np.arange(0, len(columns) + 1, length),
            )
        )
        return quick_plan(model, dpgm.Corpus(counts))

    assert (plan(400, 200, 10).n_refits, plan(10_000, 20_000, 100).n_refits) == (6, 2)
    assert plan(30, 200, 10) is None and plan(1000, 100_000, 100) is None


def test_the_page_escapes_words_and_refuses_another_models_stability(six, tmp_path):
    corpus, page = dpgm.Corpus(six.counts, [f"<i>{n}" for n in range(240)]), tmp_path / "page.html"
    model = dpgm.ETM(8).fit(corpus)
    findings = [quickly(model, corpus, n_refits=2), dpgm.sweep(corpus, [6])]
    write_report(model, corpus, page, findings=findings)
    text = page.read_text("utf-8")
    assert all(f'<section id="{name}"' in text for name in ("tree", "stability", "sweep")) and "<i>" not in text
    with pytest.raises(InputError, match="other topics"):
        write_report(dpgm.ETM(5).fit(corpus), corpus, page, findings=findings)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda counts: dpgm.sweep(counts, 5), "must be a list"),
        (lambda counts: dpgm.sweep(counts, []), "no numbers"),
        (lambda counts: dpgm.sweep(counts, [1, 5]), "at least 2"),
        (lambda counts: dpgm.sweep(counts, range(2, 10**12)), "at most 200"),
        (lambda counts: dpgm.sweep(counts, [5, 300]), "at most 200 with --topics"),
        (lambda counts: dpgm.sweep(counts, n_refits=3), "even"),
        (lambda counts: dpgm.sweep(counts[[0, 1, 2] * 20]), "there are 3"),
        (lambda counts: dpgm.stability(counts, counts), "needs a topic model"),
        (lambda counts: dpgm.consensus(dpgm.LDA(inference="cavi"), counts), "--inference em"),
        (lambda counts: dpgm.consensus(dpgm.ETM(200), counts, n_fits=100), "at most 10,000"),
    ],
)
def test_mistakes_are_explained(six, call, message):
    with pytest.raises(InputError, match=message):
        call(six.counts)
