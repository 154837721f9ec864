from xml.etree import ElementTree

import matplotlib
import numpy as np
import pytest
from matplotlib.image import imread

import dpgm
from dpgm.report.figures import paper

AWKWARD = r"$5 & $\frac{1}<b>"


def texts_in(path):
    return [node.text for node in ElementTree.parse(path).iter("{http://www.w3.org/2000/svg}text")]


def test_every_figure_shows_the_edited_topics_with_their_names_as_text(fit, corpus, tmp_path):
    model = fit("DynamicETM").merge_topics([0, 1]).rename_topic(3, AWKWARD)
    findings = [dpgm.effects(model, corpus, "party * time", contrast=("party", "Left", "Right"))]
    findings += [dpgm.stability(model, corpus, n_refits=2, n_seeds=1)]
    settings = matplotlib.rcParams.copy()
    drawn = dpgm.figures(model, findings)
    effects = {"effects-party", "effects-party-left-right", "effects-time", "effects-time-by-party"}
    assert drawn.keys() == {"words", "shares", "timeline", "tree", "stability", *effects}
    for path in dpgm.save_figures(drawn, tmp_path, "svg"):
        labels = [text for text in texts_in(path) if text[:2] in ("0:", "1:", "2:", "3:")]
        assert sorted(label[0] for label in labels) == ["0", "2", "3"]
        assert f"3: {AWKWARD}" in labels
    assert dict.__eq__(matplotlib.rcParams, settings)

    np.testing.assert_allclose(drawn["timeline"].axes[2].lines[0].get_ydata(), model.shares_[:, 2])
    assert [bar.get_width() for bar in drawn["shares"].axes[0].patches] == sorted(model.topic_shares_, reverse=True)
    with pytest.raises(dpgm.InputError, match="topics have changed"):
        dpgm.figures(model.unedited(), findings, only="effects")


def test_the_sweep_is_drawn_against_the_number_of_topics(fit, corpus):
    sweep = dpgm.sweep(corpus[:200], [2, 4, 6], n_jobs=1)
    line = dpgm.figures(fit("ETM"), [sweep], only="sweep")["sweep"].axes[0].lines[0]
    np.testing.assert_equal(line.get_xydata(), sweep.table[["topics", "perplexity"]].to_numpy())


def test_files_have_the_size_asked_for_and_are_the_same_each_time(fit, tmp_path):
    contents = []
    for folder in (tmp_path / "first", tmp_path / "second"):
        drawn = dpgm.figures(fit("ETM"), topics=[2], only="words", width=3)
        contents.append([path.read_bytes() for path in dpgm.save_figures(drawn, folder, ["svg", "png"], dpi=100)])
    assert contents[0] == contents[1]
    assert imread(folder / "words.png").shape[1] == 300
    assert set(fit("ETM").top_words(10)[2]) < set(texts_in(folder / "words.svg"))


def test_what_outgrows_a_page_is_several_figures(fit):
    drawn = dpgm.figures(fit("ETM"), only="words", n_words=20, width=3)
    assert list(drawn) == ["words-1", "words-2"]
    assert max(figure.get_figheight() for figure in drawn.values()) <= paper.PAGE_HEIGHT


def test_letters_get_a_font_that_has_them_or_one_warning(fit, tmp_path):
    # Of the fonts that come with matplotlib, only STIX has this script capital.
    assert any(name.startswith("STIX") or "Math" in name for name in paper._fonts_for({"a", "\U0001d49c"})[1:-1])
    with pytest.warns(UserWarning, match="Use the SVG") as caught:
        drawn = dpgm.figures(fit("ETM").rename_topic(0, "a \U0010fff0"), only="shares")
        dpgm.save_figures(drawn, tmp_path, "png", dpi=50)
    assert len(caught) == 1
