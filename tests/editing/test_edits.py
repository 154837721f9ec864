import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import dpgm
from dpgm import store
from dpgm.models.topics import fitted_topics

KINDS = [
    ("ETM", {}),
    ("LDA", {}),
    ("LDA", {"inference": "cavi", "max_epochs": 3}),
    ("ETM", {"inference": "amortized", "max_epochs": 1, "hidden_sizes": (8,)}),
    ("ProdLDA", {"max_epochs": 1, "hidden_sizes": (8,)}),
    ("NVDM", {"max_epochs": 1, "hidden_sizes": (8,)}),
    ("DynamicETM", {}),
    ("DynamicLDA", {"max_epochs": 2}),
]
BOTH = pytest.mark.parametrize("name", ["ETM", "DynamicETM"])


def edit_in_every_way(model, corpus):
    return model.split_topic(0, corpus).merge_topics([4, 2]).hide_topics(1).rename_topic(3, "=Ships & <boats>")


def outputs(model, corpus):
    found = [model.components_, model.transform(corpus), model.topic_shares_, model.topic_names_, model.top_words(5)]
    found += [model.perplexity(corpus), model.background_share_, model.topic_numbers_]
    return [*found, model.shares_, *model.share_intervals()] if hasattr(model, "shares_") else found


@pytest.mark.parametrize(("name", "options"), KINDS)
def test_edits_are_saved_and_undone_exactly_in_every_kind_of_model(fit, corpus, tmp_path, name, options):
    model = fit(name, **options)
    model.save(tmp_path / "before")
    edit_in_every_way(model, corpus).save(tmp_path / "edited")
    assert model.topic_numbers_.tolist() == model.topic_table()["topic"].tolist() == [0, 2, 3]
    assert model.get_feature_names_out().tolist() == ["topic_0", "topic_2", "topic_3"]
    assert model.components_.shape[-2] == 3
    np.testing.assert_allclose(model.components_.sum(axis=-1), 1, rtol=1e-5)
    np.testing.assert_allclose(model.transform(corpus[:20]).sum(axis=1), 1)
    assert np.isfinite(list(model.evaluate(corpus[:50]).values())).all()

    loaded = dpgm.load(tmp_path / "edited")
    np.testing.assert_equal(outputs(loaded, corpus[:30]), outputs(model, corpus[:30]))
    np.testing.assert_equal(outputs(pickle.loads(pickle.dumps(model)), corpus[:30]), outputs(model, corpus[:30]))
    while loaded.edits_:
        loaded.undo_edit()
    for undone in (loaded, model.undo_all_edits()):
        undone.save(tmp_path / "after")
        assert (tmp_path / "after").read_bytes() == (tmp_path / "before").read_bytes()


def test_a_release_that_knows_no_edits_refuses_an_edited_file(fit, tmp_path):
    fit("ETM").save(tmp_path / "plain")
    fit("ETM").rename_topic(0, "Water").save(tmp_path / "edited")
    assert store.read(tmp_path / "plain", "model", 1)
    with pytest.raises(dpgm.InputError, match="newer dpgm"):
        store.read(tmp_path / "edited", "model", 1)


@BOTH
def test_a_merged_topic_is_the_sum_of_its_parts(fit, corpus, name):
    before, model = fit(name), fit(name).merge_topics([3, 1])
    summing = np.array([[1, 0, 0], [0, 1, 0], [0, 0, 1], [0, 1, 0]])
    assert model.topic_numbers_.tolist() == [0, 1, 2]
    np.testing.assert_allclose(model.transform(corpus), before.transform(corpus) @ summing)
    np.testing.assert_allclose(model.topic_shares_, before.topic_shares_ @ summing)
    words = [each.topic_shares_ @ each.mean_components_ for each in (before, model)]
    np.testing.assert_allclose(*words)
    # The two have nothing in common, so telling them apart was worth much.
    assert model.perplexity(corpus) > 1.1 * before.perplexity(corpus)
    assert model.place_words(model.top_words(1)[1]).to_numpy().argmax() == 1
    if name == "DynamicETM":
        np.testing.assert_allclose(model.shares_, before.shares_ @ summing)


@pytest.mark.parametrize("name", ["LDA", "ETM", "DynamicETM"])
def test_a_hidden_topic_joins_the_background(fit, corpus, name):
    before, model = fit(name), fit(name).hide_topics(1)
    rest = before.transform(corpus)[:, [0, 2, 3]]
    np.testing.assert_allclose(model.transform(corpus), rest / rest.sum(axis=1, keepdims=True))
    assert model.perplexity(corpus) == pytest.approx(before.perplexity(corpus), rel=1e-6)
    gained = (1 - before.background_share_) * before.topic_shares_[1]
    assert model.background_share_ == pytest.approx(before.background_share_ + gained)
    assert model.background_.argmax() == model.vocabulary_.tolist().index(before.top_words(1)[1][0])
    assert model.hidden_topics_ == {1: before.topic_names_[1]}
    assert model.top_words(5) == [before.top_words(5)[topic] for topic in (0, 2, 3)]


@pytest.mark.parametrize("name", ["LDA", "ETM", "DynamicETM"])
def test_a_split_finds_planted_themes_and_reads_new_documents(fit, corpus, fresh, topic_of, name):
    before, model, (new, themes, proportions) = fit(name), fit(name), fresh
    whole = topic_of(model, "water")
    assert topic_of(model, "sea") == topic_of(model, "river") == whole
    model.split_topic(whole, corpus)
    parts = [topic_of(model, "sea"), topic_of(model, "river")]
    assert sorted(parts) == [whole, 4]
    topics = model.mean_components_
    assert np.abs(topics[parts] - themes[:2]).sum(axis=1).max() / 2 < 0.12
    assert "sea" in model.topic_names_[parts[0]] and "river" in model.topic_names_[parts[1]]

    found, earlier = model.transform(new), before.transform(new)
    assert np.abs(found[:, parts] - proportions[:, :2]).mean() < 0.04
    others = [topic for topic in range(4) if topic != whole]
    np.testing.assert_allclose(found[:, others], earlier[:, others])
    np.testing.assert_allclose(found[:, parts].sum(axis=1), earlier[:, whole])
    np.testing.assert_allclose(model.transform(new[5:6]), found[5:6], rtol=1e-5)
    assert model.perplexity(new) < 0.97 * before.perplexity(new)
    if name != "LDA":
        placed = model.place_words(["seaaa", "riveraa"]).to_numpy()
        assert placed[:, parts].argmax(axis=1).tolist() == [0, 1]


def test_the_timeline_of_edited_topics_holds_the_true_shares(fit, corpus, truth, topic_of):
    model = fit("DynamicETM")
    model.split_topic(topic_of(model, "water"), corpus)
    model.merge_topics([topic_of(model, "farm"), topic_of(model, "law")]).hide_topics(topic_of(model, "school"))
    expected = np.column_stack([truth[:, 0], truth[:, 1], truth[:, 2] + truth[:, 3]]) / (1 - truth[:, 4:])
    numbers = [topic_of(model, stem) for stem in ("sea", "river", "farm")]
    table = model.timeline().pivot(index="period", columns="topic")
    shares, low, high = (table[column][numbers].to_numpy() for column in ("share", "low", "high"))
    np.testing.assert_allclose(shares.sum(axis=1), 1)
    assert ((low <= expected) & (expected <= high)).mean() > 0.8
    assert (high - low).mean() < 0.13
    for number in numbers:
        path = model.word_trajectories(number, model.vocabulary_).to_numpy()
        np.testing.assert_allclose(path, model.components_[:, model.topic_index(number)], rtol=1e-4)


@BOTH
def test_merging_the_parts_of_a_split_gives_the_topic_back(fit, corpus, name):
    before, model = fit(name), fit(name).split_topic(0, corpus, 3).split_topic(4, corpus).merge_topics([0, 4, 5, 6])
    np.testing.assert_allclose(model.components_, before.components_, rtol=1e-5)
    np.testing.assert_allclose(model.transform(corpus), before.transform(corpus))


@BOTH
def test_blocks_do_not_change_the_result(fit, corpus, monkeypatch, name):
    model = edit_in_every_way(fit(name), corpus)
    whole = model.transform(corpus), model.perplexity(corpus)
    monkeypatch.setattr(fitted_topics, "_BLOCK", 3000)
    np.testing.assert_equal((model.transform(corpus), model.perplexity(corpus)), whole)


def test_an_earlier_edit_can_be_undone_unless_a_later_one_builds_on_it(fit, corpus):
    model = fit("ETM").merge_topics([1, 2]).split_topic(0, corpus).hide_topics(4).rename_topic(1, "Both")
    with pytest.raises(dpgm.InputError, match="Undo edit 3 first"):
        model.undo_edit(2)
    direct = fit("ETM").split_topic(0, corpus).hide_topics(4)
    np.testing.assert_equal(outputs(model.undo_edit(1), corpus), outputs(direct, corpus))


def test_topics_go_by_their_names_too(fit):
    model = fit("ETM").rename_topic(2, "  Cafe\u0301\n life ").rename_topic(3, "1848")
    assert model.topic_index("Café life") == 2
    assert model.topic_index("1848") == model.topic_index("3") == 3
    assert model.merge_topics([0, "Café life"]).given_names_ == {0: "Café life", 3: "1848"}


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda model, _: model.rename_topic(2, "x"), "merged into topic 0. To have it back, undo edit 1"),
        (lambda model, _: model.merge_topics([0, 3]), "Topic 3 is hidden"),
        (lambda model, _: model.merge_topics([1, 1]), "two or more"),
        (lambda model, _: model.hide_topics([0, 1]), "leave at least one"),
        (lambda model, _: model.hide_topics(9), "no topic 9"),
        (lambda model, _: model.hide_topics(1.5), "no topic 1.5"),
        (lambda model, _: model.rename_topic(1, "Both"), "Topic 0 is already called"),
        (lambda model, _: model.rename_topic(1, " "), "1 to 100"),
        (lambda model, _: model.rename_topic(1, "\x1b[2J"), "cannot be shown"),
        (lambda model, corpus: model.split_topic(1, corpus, 1), "2 to 20"),
        (lambda model, corpus: model.split_topic(1, corpus, 3, names=["a", "b"]), "each of the 3"),
        (lambda model, corpus: model.split_topic(1, corpus[:3]), "cannot be split"),
        (lambda model, corpus: model.split_topic(1, corpus.counts), "No dated document"),
        (lambda model, _: model.undo_edit(3), "run from 1 to 2"),
    ],
)
def test_a_mistake_is_explained_and_changes_nothing(fit, corpus, mistake, message):
    model = fit("DynamicETM").merge_topics([0, 2], "Both").hide_topics(3)
    with pytest.raises(dpgm.InputError, match=message):
        mistake(model, corpus)
    assert len(model.edits_) == 2


def test_a_new_fit_starts_without_edits(fit, corpus):
    assert fit("LDA").hide_topics(0).fit(corpus).topic_numbers_.tolist() == [0, 1, 2, 3]


@pytest.mark.parametrize("damage", [{"topics": [7]}, {"parts": [0, 2]}, {"kind": "paint"}, {"names": ["one"]}])
def test_stored_edits_that_do_not_fit_are_refused(fit, corpus, tmp_path, damage):
    fit("LDA").split_topic(0, corpus[:100]).save(path := tmp_path / "model")
    header, arrays = store.read(path, "model", 2)
    header["state"]["edits"][0] |= damage
    store.write(path, "model", 2, header, arrays)
    with pytest.raises(dpgm.InputError, match="damaged"):
        dpgm.load(path)


@settings(max_examples=15, deadline=None, derandomize=True)
@given(st.lists(st.tuples(st.sampled_from(["merge", "split", "hide", "undo"]), *[st.integers(0, 9)] * 2), max_size=7))
def test_any_course_of_edits_leaves_a_whole_model_of_the_same_text(fit, corpus, steps):
    model, some = fit("ETM"), corpus[:150]

    def text(model):
        topics = (1 - model.background_share_) * model.topic_shares_ @ model.components_
        return topics + model.background_share_ * model.background_

    for kind, *places in steps:
        first, second = model.topic_numbers_.take(places, mode="wrap")
        edits = {
            "merge": (model.merge_topics, [first, second]),
            "split": (model.split_topic, first, some),
            "hide": (model.hide_topics, first),
            "undo": (model.undo_edit, places[0] % 3 + 1),
        }
        try:
            edits[kind][0](*edits[kind][1:])
        except dpgm.InputError:
            continue
    np.testing.assert_allclose(text(model), text(fit("ETM")), rtol=1e-6)
    np.testing.assert_allclose(model.transform(some).sum(axis=1), 1)
    assert len(set(model.topic_names_)) == len(model.components_) == len(model.topic_embeddings_)


@BOTH
def test_edits_survive_an_update_and_a_split_learns_the_new_words(fit, corpus, fresh, topic_of, name):
    model, (new, _, proportions) = fit(name), fresh
    model.split_topic(topic_of(model, "water"), corpus).rename_topic(4, "Part").hide_topics(topic_of(model, "law"))
    numbers, names, sea = model.topic_numbers_, model.topic_names_, topic_of(model, "sea")
    counts = np.column_stack([new.counts.toarray(), np.rint(6 * proportions[:, 0])])[:300]
    ids, times = [f"new {row}" for row in range(300)], np.full(300, 2002)
    later = dpgm.Corpus(counts, [*new.vocabulary, "steamer"], ids=ids, times=times)
    model.update(later, dpgm.Corpus(corpus.counts, corpus.vocabulary, times=corpus.times))
    assert (model.topic_numbers_.tolist(), model.topic_names_) == (numbers.tolist(), names)
    assert topic_of(model, "sea") == topic_of(model, "steamer") == sea
    if name == "DynamicETM":
        assert model.shares_.shape == (13, 4)
    assert model.undo_all_edits().components_.shape[-2:] == (4, 181)
