"""The page of a dynamic model."""

import re
from itertools import pairwise
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from playwright.sync_api import expect

import dpgm
from dpgm.data.periods import Periods
from dpgm.report import topic_page, write_report
from dpgm.report.axis import Axis
from dpgm.report.shares import Shares

YEARS = [*range(1900, 1910), *range(1930, 1940)]
SEA = "ship harbour anchor captain voyage cargo storm crew deck tide"
FARM = "wheat plough harvest barn cattle meadow orchard seed hay fence goat barley"


def write(times, per_time=12):
    """Documents in which the sea gains on the farm, and steam takes the place of sail."""
    rng, texts = np.random.default_rng(0), []
    for progress in np.repeat(np.linspace(0, 1, len(times)), per_time):
        power = rng.choice(["sail", "steam"], 6, p=[1 - progress, progress]).tolist()
        words = SEA.split() + power if rng.random() < 0.15 + 0.7 * progress else FARM.split()
        texts.append(" ".join(rng.choice(words, 40)) + ".")
    ids = [f"entry-{chr(97 + row % 26)}{row // 26}" for row in range(len(texts))]
    return dpgm.Corpus.from_texts(texts, ids=ids, times=np.repeat(times, per_time), max_df=1.0)


def fit(corpus, n_topics=2, **options):
    return dpgm.DynamicETM(n_topics, background=False, n_jobs=1, **options).fit(corpus), corpus


@pytest.fixture(scope="module")
def logs():
    return fit(write(YEARS))


@pytest.fixture(scope="module")
def sea(logs):
    return next(topic for topic, words in enumerate(logs[0].top_words(12)) if "ship" in words)


def percents(locator):
    return [float(number) / 100 for number in re.findall(r"([\d.]+)%", locator.text_content())]


def test_the_keyboard_chooses_a_period_and_gets_its_share_words_and_documents(show, logs, sea):
    model, corpus = logs
    page = show(model, corpus)
    expect(page.locator(".lede")).to_contain_text("from 1900 to 1939")
    page.click(f"#trends [data-topic='{sea}']")
    expect(page.locator("#share-reading")).to_contain_text(f"Highest in {YEARS[model.shares_[:, sea].argmax()]}")

    for key in ["Home", "PageUp", "ArrowRight"]:
        page.press("#share-chart", key)
    expect(page.locator("#share-chart")).to_have_attribute("aria-valuetext", re.compile("^1903: .* 12 documents"))
    expected = [part[3, sea] for part in (model.shares_, *model.share_intervals())]
    assert percents(page.locator("#share-reading")) == pytest.approx(expected, rel=0.05)
    assert page.locator("#eras .chosen button").all_text_contents() == model.top_words(10, period=1903)[sea]
    for key in ["Tab", "Tab", "ArrowRight", "ArrowDown"]:
        page.keyboard.press(key)
    expect(page.locator("#eras ol").nth(1).locator("button").nth(1)).to_be_focused()

    page.select_option("#stretch", "1935")
    expect(page.locator("#share-reading")).to_contain_text("1935")
    in_1935 = corpus.times == 1935
    n_led = (model.transform(corpus)[in_1935].argmax(axis=1) == sea).sum()
    expect(page.locator("#stretch-facts")).to_contain_text(f"{n_led} of the 12 documents of 1935")
    rows = [corpus.ids.index(name) for name in page.locator("#documents bdi").all_text_contents()]
    assert (
        rows and in_1935[rows].all() and all("ship" in corpus.texts[row] or "crew" in corpus.texts[row] for row in rows)
    )
    expect(page.locator("#documents figcaption").first).to_contain_text("1935")
    page.press("#share-chart", "Escape")
    expect(page.locator("#stretch")).to_have_value("All periods")


def test_the_chart_draws_the_models_band_where_the_years_lie(show, logs):
    model, corpus = logs
    page = show(model, corpus)
    line, band = (
        np.array(page.get_attribute(f"#share-chart .{name}", "points").split(","), float).reshape(-1, 2)
        for name in ("line", "band")
    )
    np.testing.assert_allclose(line[1:-1, 0], (np.array(YEARS) - 1899.5) * 2.5, atol=0.01)
    drawn = 100 - np.array([line[1:-1, 1], band[:21:-1, 1][1:-1], band[1:21, 1]])
    expected = np.array([part[:, 0] for part in (model.shares_, *model.share_intervals())])
    np.testing.assert_allclose(drawn / drawn.max(), expected / expected.max(), atol=1e-3)
    assert [page.get_attribute("#gaps rect", name) for name in ("x", "width")] == ["25.0%", "50.0%"]

    plot = page.locator("#share-chart .plot")
    plot.click(position={"x": 0.6 * plot.bounding_box()["width"], "y": 50})
    expect(page.locator("#share-reading")).to_contain_text("1930")
    page.click("#count-list summary")
    expect(page.locator("#count-list dt")).to_have_text([str(year) for year in YEARS])


def test_the_reader_follows_words(show, logs, sea, overlaps):
    model, corpus = logs
    page = show(model, corpus)
    page.click(f"#list [data-topic='{sea}']")
    expect(page.locator("#rose button").first).to_have_text("steam")
    expect(page.locator("#fell button").first).to_have_text("sail")
    columns = [column.locator("button").all_text_contents() for column in page.locator("#eras ol").all()]
    newcomers = [word for before, after in pairwise(columns) for word in after if word not in before]
    assert page.locator("#eras mark").all_text_contents() == newcomers != []

    page.click("#fell button")
    page.fill("#follow-word", " TIDE")
    page.press("#follow-word", "Enter")
    followed = page.locator("#followed button").all_text_contents()
    assert "sail" not in followed and {"steam", "tide"} <= set(followed)
    expect(page.locator("#course-chart .line")).to_have_count(len(followed))
    assert overlaps(page.locator("#course-chart .names text")) == 0
    page.press("#course-chart", "End")
    expected = model.word_trajectories(sea, followed).loc[1939]
    assert percents(page.locator("#course-reading")) == pytest.approx(expected.tolist(), rel=0.06)

    page.fill("#follow-word", "<b>zeppelin")
    page.press("#follow-word", "Enter")
    expect(page.locator("#follow-answer")).to_contain_text("“<b>zeppelin” is not among")
    page.click(f"#list [data-topic='{1 - sea}']")
    page.fill("#query", "anchor")
    page.press("#query", "Enter")
    expect(page.locator("#followed button")).to_have_text(["anchor"])


def test_words_are_pale_and_not_listed_where_their_topic_is_absent(show, plant):
    texts = plant({"farm": FARM}, 100) + plant({"sea": SEA, "farm": FARM}, 100)
    model, corpus = fit(dpgm.Corpus.from_texts(texts, times=np.repeat(YEARS, 10), max_df=1.0))
    page = show(model, corpus)
    expect(page.locator(".veil")).to_have_attribute("d", "")
    page.click("#list [data-topic='1']")
    expect(page.locator(".veil")).to_have_attribute("d", re.compile("^M0 0H2.5V"))
    assert min(page.locator("#eras h4").all_text_contents()) == "1930"


def test_the_page_fits_a_phone_and_holds_no_document_without_excerpts(show, logs, overlaps):
    page = show(*logs, excerpts=False)
    page.set_viewport_size({"width": 320, "height": 640})
    page.press("#share-chart", "End")
    expect(page.locator("#share-reading")).to_contain_text("1939")
    assert page.evaluate("document.documentElement.scrollWidth") == 320
    assert overlaps(page.locator("#share-chart .tick-labels text:visible")) == 0
    assert "entry-" not in page.content() and logs[1].texts[0][:60] not in page.content()


def test_one_period_gives_the_static_page_and_says_why(show):
    page = show(*fit(write([1900], 60)))
    expect(page.locator(".lede")).to_contain_text("one period only, 1900")
    expect(page.locator("#share-chart, #time")).to_have_count(0)
    expect(page.locator("blockquote").first).to_be_visible()


def test_a_thousand_days_with_empty_ones_and_a_single_topic(show, overlaps):
    days = pd.date_range("2019-01-01", periods=1100).delete(range(400, 500)).to_numpy()
    page = show(*fit(write(days, 1), 1, period="day"))
    page.press("#share-chart", "End")
    expect(page.locator("#share-reading")).to_contain_text("2022-01-04: 100%")
    expect(page.locator("#gaps rect")).to_have_count(1)
    expect(page.locator("#trends")).to_contain_text("no clear change")
    assert overlaps(page.locator("#share-chart .tick-labels text:visible")) == 0


@pytest.mark.parametrize(
    "model",
    [dpgm.DynamicLDA(2, max_epochs=3), dpgm.DynamicETM(2, inference="amortized", hidden_sizes=(8,), max_epochs=2)],
)
def test_the_other_fits_on_a_few_words_of_markup_with_some_rows_undated(show, logs, model):
    markup = "</script><img src=x>"
    times = np.where(np.arange(240) % 7, logs[1].times, np.nan)
    corpus = dpgm.Corpus(logs[1].counts[:, :6], [f"{markup}{column}" for column in range(6)], times=times)
    page = show(model.fit(corpus), corpus)
    page.press("#course-chart", "End")
    for part in ["#eras", "#followed", "#course-reading", "#course-chart .names", "#trends"]:
        expect(page.locator(part)).to_contain_text(markup)
    expect(page.locator("#fit")).to_contain_text("The bound on the log-likelihood")
    expect(page.locator("img")).to_have_count(0)


def test_new_documents_outside_the_periods_are_examples_of_none(logs, tmp_path):
    later = write([1939, 1990])
    page = write_report(logs[0], later, tmp_path / "page.html").read_text("utf-8")
    dated = page[page.index('"datedDocuments"') :]
    rows = [later.ids.index(name) for name in re.findall(r'"id":"(entry-\w+)"', dated)]
    assert rows and set(later.times[rows]) == {1939}
    undated = dpgm.Corpus.from_texts(later.texts, ids=later.ids, like=logs[0])
    before, _, dated = write_report(logs[0], undated, tmp_path / "page.html").read_text("utf-8").partition('"datedD')
    assert "entry-" in before and "entry-" not in dated


def test_the_page_keeps_to_its_budget_and_never_asks_for_all_topics_at_once(logs, tmp_path, monkeypatch):
    monkeypatch.delattr(dpgm.models.dynamic.timeline.Timeline, "components_")

    def data_size():
        page = write_report(*logs, tmp_path / "page.html").read_text("utf-8")
        return len(re.search(r'id="data">(.*?)</script>', page)[1].encode())

    monkeypatch.setattr(topic_page, "_DATA_BUDGET", budget := data_size() // 2)
    assert budget / 2 < data_size() < budget + 200


def axis_of(times, period=None, **others):
    periods, index = Periods.of(np.asarray(times), period)
    model = SimpleNamespace(
        periods_=periods.values,
        period_labels_=periods.labels,
        period_positions_=periods.positions,
        period_is_stray_=periods.strays,
        period_counts_=np.bincount(index),
        topic_numbers_=np.arange(2),
        **others,
    )
    return Axis(model), model


@settings(max_examples=60, deadline=None, derandomize=True)
@given(st.sets(st.integers(-900, 3000), min_size=2, max_size=200), st.sampled_from([None, "day", "week", "month"]))
def test_any_axis_is_true_to_elapsed_time(numbers, period):
    times = np.array(sorted(numbers))
    axis, model = axis_of(times if period is None else times.astype("datetime64[D]"), period)
    if len(axis) < 2:
        return
    assert 0 < axis.x[0] < axis.x[-1] < 100
    elapsed = np.diff(model.period_positions_[axis.periods])
    np.testing.assert_allclose(np.diff(axis.x) / elapsed, (axis.x[1] - axis.x[0]) / elapsed[0])
    assert not any(start <= x <= start + width for x in axis.x for start, width in axis.gaps())
    ticks = axis.ticks(30)
    assert ticks and sum(len(label) for _, label in ticks) <= 30
    stretches = axis.stretches(5)
    assert len(stretches) <= 5 and [place for stretch in stretches for place in stretch] == list(range(len(axis)))


def test_ticks_and_stretches_are_round():
    axis = axis_of(np.arange(1789, 2027))[0]
    assert axis.ticks(30) == [(round(axis.x[year - 1789], 2), str(year)) for year in range(1800, 2001, 50)]
    assert [axis.labels[stretch[0]] for stretch in axis.stretches(30)][:3] == ["1789", "1790", "1800"]
    axis = axis_of(pd.date_range("2020-02-10", "2020-12-31").to_numpy(), "day")[0]
    assert [label for _, label in axis.ticks(30)] == ["2020-04", "2020-07", "2020-10"]


def test_a_yearly_pause_is_no_gap_but_missing_years_are():
    years = [*range(1970, 1983), *range(1991, 2016)]
    axis = axis_of(np.array([f"{year}-{month}" for year in years for month in ("09", "10")], "datetime64[D]"), "month")[
        0
    ]
    ((start, width),) = axis.gaps()
    assert axis.x[axis.labels.index("1982-10")] < start < start + width < axis.x[axis.labels.index("1991-09")]


def test_thinning_a_long_axis_loses_no_spike():
    shares = np.full((5000, 40), 0.02)
    shares[1234, 7] = 0.5
    axis, model = axis_of(np.arange(5000), shares_=shares, share_intervals=lambda _: (0.9 * shares, 1.1 * shares))
    series = Shares(model, axis).series()
    assert len(series[7]["periods"]) < 2100
    assert series[7]["middle"][series[7]["periods"].index(1234)] == 5000
    assert [topic for topic, one in enumerate(series) if one["changes"]] == [7]
