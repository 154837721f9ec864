import pickle

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

import dpgm
from dpgm.errors import DivergenceError, InputError

QUICK = {"n_components": 3, "hidden_size": 8, "max_epochs": 1, "batch_size": 30, "window": 12, "n_jobs": 1}
SEA = {"ship", "sail", "harbour", "anchor", "captain", "voyage", "cargo", "storm"}


@pytest.fixture(scope="module")
def fitted(letters):
    return dpgm.TopicRNN(3, hidden_size=16, max_epochs=8, batch_size=8, learning_rate=0.03, n_jobs=1).fit(letters[:75])


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"context": "simplex", "cell": "lstm", "n_layers": 2},
        {"context": "lda", "cell": "rnn", "tie_embeddings": False},
        {"context": "none", "n_layers": 3},
        {"shared_softmax": True},
    ],
)
def test_predictions_sum_to_one_see_no_later_token_and_survive_a_file(letters, options, tmp_path):
    model = dpgm.TopicRNN(**QUICK | options).fit(letters)
    tokens = model.tokenize([letters[0] + " " + letters[1]])[0][:-1]
    predicted = model.predict_next([tokens[:place] for place in range(len(tokens))])
    np.testing.assert_allclose(predicted.sum(axis=1), 1, atol=1e-5)

    scores, altered = model.score_tokens([tokens, tokens[:70] + ["judge"] * 30])
    columns = [model.vocabulary_.tolist().index(token) for token in tokens]
    np.testing.assert_allclose(scores[:-1], np.log(predicted[range(len(tokens)), columns]), atol=1e-4)
    np.testing.assert_allclose(scores[:70], altered[:70], atol=1e-5)

    model.save(tmp_path / "model.dpgm")
    for twin in dpgm.load(tmp_path / "model.dpgm"), pickle.loads(pickle.dumps(model)):
        assert twin.perplexity(letters[:5]) == model.perplexity(letters[:5])
        assert np.array_equal(twin.transform(letters[:5]), model.transform(letters[:5]))
        assert twin.sample(2, length=5) == model.sample(2, length=5)
        assert twin.validation_perplexity_ == model.validation_perplexity_


def test_equally_likely_words_have_the_vocabularys_size_as_their_perplexity():
    words = [f"w{number}" for number in range(40)]
    texts = [" ".join(row) for row in np.random.default_rng(0).choice(words, (340, 100))]
    model = dpgm.TopicRNN(**QUICK | {"max_epochs": 2}, stop_words=words[:10]).fit(texts[:300])
    # The end of a text, which comes once in 101 tokens, is harder to foresee than a word.
    assert 40 < model.perplexity(texts[300:]) < 42


def test_topics_carry_the_subject_further_than_a_small_network_can():
    random = np.random.default_rng(0)
    texts = [[f"t{row % 8}w{word}" for word in random.integers(10, size=32)] for row in range(200)]
    options = QUICK | {"n_components": 8, "hidden_size": 1, "max_epochs": 2, "truncation": 8, "learning_rate": 0.05}
    found = {
        context: dpgm.TopicRNN(**options, context=context).fit(texts[:160]).perplexity(texts[160:])
        for context in ("gaussian", "simplex", "lda", "none")
    }
    plain = found.pop("none")
    # A model that is told the topic scores 10.
    assert all(10 < value < 0.5 * plain for value in found.values()), (found, plain)


@pytest.mark.parametrize("rule", ["score", "iwae", "renyi", "vr-max", "rws", "rem", "rem2", "svgd"])
def test_every_rule_learns(letters, rule):
    model = dpgm.TopicRNN(**QUICK | {"max_epochs": 3}, rule=rule, n_particles=20, learning_rate=0.05).fit(letters)
    assert model.history_[-1] > model.history_[0] + 0.1
    assert np.exp(-model.curves_["validation"][0]) > model.validation_perplexity_


def test_each_theme_is_a_topic(fitted, letters):
    themes = [
        set(text.strip(".").split()) - {"The", "the", "and"} for text in (" ".join(letters[k::3]) for k in range(3))
    ]
    found = [set(words) for words in fitted.top_words(8)]
    assert all({word.strip(".") for word in theme} in found for theme in themes)
    np.testing.assert_allclose(fitted.components_.sum(axis=1), 1)
    assert not fitted.components_[:, : len(fitted.stop_words_)].any()


def test_samples_follow_a_topic_a_document_or_a_prompt(fitted):
    topic = next(number for number, words in enumerate(fitted.top_words(3)) if SEA.issuperset(words))
    about = "The ship and the storm and the cargo and the anchor"
    for wish in {"topic": topic}, {"document": about}, {"prompt": about}:
        texts = fitted.sample(40, length=12, **wish)
        assert all(text.startswith(wish.get("prompt", "")) for text in texts)
        written = " ".join(text.removeprefix(about) for text in texts).replace(".", " ").split()
        assert np.mean([word in SEA for word in written if word not in ("the", "and")]) > 0.7, wish
    assert fitted.sample(2, random_state=1) == fitted.sample(2, random_state=1) != fitted.sample(2, random_state=2)
    assert len(set(fitted.sample(3, temperature=0))) == 1


def test_samples_are_drawn_from_the_predictions(fitted):
    prompt, n = "the ship and the", 2000
    drawn = [
        text.removeprefix(prompt).strip() or "<eos>"
        for text in fitted.sample(n, prompt=prompt, length=1, allow_unknown=True)
    ]
    expected = fitted.predict_next([prompt])[0]
    shares = np.array([drawn.count(word) for word in fitted.vocabulary_]) / n
    assert (np.abs(shares - expected) < 4 * np.sqrt(expected / n) + 1 / n).all()


def test_unknown_empty_and_long_documents(fitted, letters):
    texts = ["", "Zebras quarrel", None, " ".join(letters[:30]), letters[80]]
    found, tokens = fitted.evaluate(texts), fitted.tokenize(texts)
    assert tokens[:2] == [["<eos>"], ["<unk>", "<unk>", "<eos>"]]
    assert found["n_tokens"] == sum(map(len, tokens))
    assert found["perplexity"] == pytest.approx(np.exp(-fitted.score_samples(texts).sum() / found["n_tokens"]))
    features = fitted.transform(texts)
    assert features.shape == (5, 3 + 16) == (5, len(fitted.get_feature_names_out()))
    assert not features[:3, :3].any()
    np.testing.assert_allclose(features, np.concatenate([fitted.transform([text]) for text in texts]), atol=1e-4)


@pytest.mark.parametrize("texts", [["ship ship"], ["ship sails " * 400], ["ship", "", "ship", "barn barn"]])
def test_the_smallest_corpora_can_be_fitted(texts):
    model = dpgm.TopicRNN(**QUICK).fit(texts)
    assert model.n_components_ == 3
    assert 1 < model.perplexity(texts) < 20


def test_it_is_a_step_of_a_pipeline(letters):
    labels = np.arange(90) % 3
    pipeline = clone(make_pipeline(dpgm.TopicRNN(**QUICK), LogisticRegression())).fit(letters[:60], labels[:60])
    assert pipeline.score(letters[60:], labels[60:]) == 1


def test_a_fit_that_overfits_stops_and_keeps_its_best_epoch(letters):
    backwards = [" ".join(sorted(text.split())) for text in letters[:9]]
    model = dpgm.TopicRNN(**QUICK | {"max_epochs": 9}, learning_rate=0.05).fit(letters, validation=backwards)
    assert model.converged_
    assert model.n_epochs_ < 9
    assert model.perplexity(backwards) == pytest.approx(model.validation_perplexity_)
    assert model.score(backwards) > model.curves_["validation"][-1]


def test_stop_words_of_any_form_are_stored(letters, tmp_path):
    (tmp_path / "list.txt").write_text("the\nship\n")
    for listed in frozenset(["the", "ship"]), "the,ship", tmp_path / "list.txt":
        dpgm.TopicRNN(**QUICK, context="none", stop_words=listed).fit(letters[:9]).save(tmp_path / "model.dpgm")
        loaded = dpgm.load(tmp_path / "model.dpgm")
        assert loaded.stop_words == ("ship", "the")
        assert set(loaded.stop_words_) == {"<eos>", "<unk>", ".", "the", "ship"}
    with pytest.raises(InputError, match="no topics"):
        loaded.top_words()


@pytest.mark.parametrize(
    ("wish", "message"),
    [
        ({"topic": 3}, "no topic 3"),
        ({"topic": 0, "document": "a"}, "either"),
        ({"length": 0}, "--length"),
        ({"temperature": -1}, "--temperature"),
    ],
)
def test_impossible_samples_are_refused(fitted, wish, message):
    with pytest.raises(InputError, match=message):
        fitted.sample(**wish)


@pytest.mark.parametrize("fraction", [0, 0.1])
def test_a_fit_whose_finite_losses_run_away_gets_a_message(letters, fraction):
    with pytest.raises(DivergenceError, match="Lower --learning-rate"):
        dpgm.TopicRNN(**QUICK, context="none", learning_rate=1e5, validation_fraction=fraction).fit(letters)


def test_any_temperature_can_be_drawn_at(fitted):
    assert fitted.sample(n_samples=2, temperature=1e-300) == fitted.sample(2, temperature=0)
    assert fitted.sample(2, 1, temperature=1e300) != fitted.sample(2, 2, temperature=1e300)


def test_held_out_text_sets_the_shares_of_rare_and_common_words():
    random = np.random.default_rng(0)
    common, rare = ([f"{name}{number}" for number in range(size)] for name, size in [("c", 4), ("r", 100)])

    def texts(rare_share):
        chances = np.repeat([(1 - rare_share) / 4, rare_share / 100], [4, 100])
        return random.choice(common + rare, (60, 50), p=chances).tolist()

    held = texts(0.6)
    model = dpgm.TopicRNN(**QUICK).fit(texts(0.3), validation=held)
    predicted = model.predict_next([text[:20] for text in held]).mean(0)
    assert predicted[np.isin(model.vocabulary_, rare)].sum() == pytest.approx(0.6, abs=0.05)
    assert model.validation_perplexity_ == pytest.approx(model.perplexity(held), rel=1e-4)


def test_pooled_features_damp_repeats_and_average_the_states(fitted, tmp_path):
    pickle.loads(pickle.dumps(fitted)).set_params(features="pooled").save(tmp_path / "model.dpgm")
    model, words = dpgm.load(tmp_path / "model.dpgm"), ["ship", "the", "judge", "sail"]
    pooled, last = model.transform([words, ["ship"] * 100]), fitted.transform([words[:n] for n in range(1, 5)])
    np.testing.assert_allclose(pooled[0, :3], last[-1, :3], atol=1e-5)
    first = 5 * pooled[0, 3:] - last[:, 3:].sum(0)
    np.testing.assert_allclose(2 * model.transform([words[:1]])[0, 3:], first + last[0, 3:], atol=1e-5)
    five, hundred, six = np.linalg.norm([fitted.transform([["ship"] * n])[0, :3] for n in (5, 100, 6)], axis=1)
    assert five < np.linalg.norm(pooled[1, :3]) < six < hundred
