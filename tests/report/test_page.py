"""The page as a reader meets it, in Chromium."""

import numpy as np
import pytest
from playwright.sync_api import expect

import dpgm
from dpgm.data.account import Account
from dpgm.report import search
from dpgm.report import topic_page as page_module


def topic_of(model, word):
    return int(model.components_[:, list(model.vocabulary_).index(word)].argmax())


def listed(page):
    return [int(number) for number in page.locator("#list .number").all_text_contents()]


def words_shown(page):
    return page.locator("#words button").all_text_contents()


def test_the_page_opens_on_the_largest_topic(show, fitted):
    model, corpus = fitted
    page = show(model, corpus, title="Letters")
    assert page.title() == "Letters"
    expect(page.locator(".lede")).to_contain_text("3 topics in 120 documents")
    expect(page.locator("#privacy")).to_contain_text("holds excerpts")
    assert listed(page) == [0, 1, 2]
    assert page.locator("#list .name").all_text_contents() == model.topic_names_
    assert page.locator("#list .share").all_text_contents() == [f"{share:.0%}" for share in model.topic_shares_]
    expect(page.locator("#topic-name")).to_have_text(model.topic_names_[0])
    assert words_shown(page)[:10] == model.top_words(10)[0]
    expect(page.locator("#background")).to_contain_text(model.vocabulary_[model.background_.argmax()])
    expect(page.locator("#fit")).to_contain_text(f"after {model.n_epochs_} pass")
    for label, value in corpus.account.lines():
        expect(page.locator("#account")).to_contain_text(label + value)


def test_a_chosen_topic_shows_its_own_documents_with_its_words_marked(show, fitted):
    model, corpus = fitted
    page, topic = show(model, corpus), topic_of(model, "jury")
    page.click(f"#list [data-topic='{topic}']")
    expect(page.locator("#topic-number")).to_have_text(f"Topic {topic}")
    row = corpus.ids.index(page.locator("#documents bdi").first.text_content())
    expect(page.locator("#documents blockquote").first).to_have_text(corpus.texts[row])
    expect(page.locator("#documents .share").first).to_contain_text(f"{model.transform(corpus)[row, topic]:.0%}")
    assert set(page.locator("mark").all_text_contents()) == set(model.top_words(12)[topic])
    expect(page.locator("#documents blockquote")).to_have_count(3)
    page.click("#more")
    expect(page.locator("#documents blockquote")).to_have_count(6)


def test_the_map_the_back_button_and_links_choose_topics(show, fitted):
    page = show(*fitted)
    page.click("#bubbles [data-topic='2']")
    expect(page.locator("#topic-number")).to_have_text("Topic 2")
    expect(page.locator("#topic-name")).to_be_in_viewport()
    page.click("#similar [href='#topic-1']")
    expect(page.locator("#topic-number")).to_have_text("Topic 1")
    page.go_back()
    expect(page.locator("#topic-number")).to_have_text("Topic 2")
    page.reload()
    expect(page.locator("#list [aria-current] .number")).to_have_text("2")


def test_the_slider_trades_a_common_word_for_a_distinctive_one(show, plant):
    texts = [text + " letter" * 8 for text in plant()]
    corpus = dpgm.Corpus.from_texts(texts, max_df=1.0)
    page = show(dpgm.LDA(n_components=3, random_state=0).fit(corpus), corpus)
    assert words_shown(page)[0] == "letter"
    page.locator("#slider").press("End")
    assert "letter" not in words_shown(page)[:10]


def test_the_keyboard_alone_walks_the_topics(show, fitted):
    page = show(*fitted)
    page.focus("#query")
    for key in ["Tab", "ArrowDown", "ArrowDown", "ArrowUp"]:
        page.keyboard.press(key)
    expect(page.locator("#topic-number")).to_have_text("Topic 1")
    page.keyboard.press("Tab")
    expect(page.locator("#slider")).to_be_focused()
    page.locator("#bubbles [data-topic='2']").focus()
    page.keyboard.press("Enter")
    expect(page.locator("#topic-number")).to_have_text("Topic 2")
    expect(page.locator("#topic")).to_be_focused()


def test_search_finds_a_word_however_it_is_typed(show, fitted):
    model, corpus = fitted
    page, topic = show(model, corpus), topic_of(model, "café")
    page.fill("#query", " CAFE ")
    assert listed(page) == [topic]
    expect(page.locator("#bubbles .unmatched")).to_have_count(2)
    page.press("#query", "Enter")
    expect(page.locator("#topic-number")).to_have_text(f"Topic {topic}")

    page.fill("#query", "harv")
    page.click("#answer button:has-text('harvest')")
    assert listed(page) == [topic_of(model, "harvest")]
    page.fill("#query", "zebra")
    expect(page.locator("#answer")).to_contain_text("not among the model’s 36 words")
    page.click("#clear")
    assert listed(page) == [0, 1, 2]


def test_search_admits_that_its_index_is_partial(show, fitted, monkeypatch):
    model, corpus = fitted
    monkeypatch.setattr(search, "_BLOCK", 10)
    monkeypatch.setattr(page_module, "search_index", lambda topics, _: search.search_index(topics, 300))
    page = show(model, corpus)
    page.fill("#query", "jury")
    expect(page.locator("#answer")).to_contain_text("has room for the 10 most frequent of the model’s 36 words")


def test_markup_stays_text_everywhere(show, fitted):
    counts = fitted[1].counts
    markup = "</script><img src=x>{{7*7}}&lt;<!--"
    corpus = dpgm.Corpus(
        counts,
        [f"{markup}{column}" for column in range(counts.shape[1])],
        [f"{markup} text"] * counts.shape[0],
        ids=[markup] * counts.shape[0],
        notes=Account({"Text column": markup}, [markup]),
    )
    page = show(dpgm.LDA(n_components=3, random_state=0).fit(corpus), corpus, title=markup)
    page.locator("#words button").first.click()
    for part in [
        "h1",
        ".warnings",
        "#words",
        "#answer",
        "blockquote",
        "#documents bdi",
        "#account",
        "#bubbles",
        "#joint",
    ]:
        expect(page.locator(part).first).to_contain_text(markup)
    expect(page.locator("img")).to_have_count(0)


@pytest.mark.parametrize("n_topics", [1, 2])
def test_few_topics_and_no_background(show, fitted, n_topics):
    corpus = fitted[1]
    page = show(dpgm.LDA(n_components=n_topics, random_state=0).fit(corpus), corpus)
    expect(page.locator("#bubbles circle")).to_have_count(n_topics)
    expect(page.locator("#similar a")).to_have_count(n_topics - 1)
    expect(page.locator("mark").first).to_be_visible()
    expect(page.locator("#background, [href='#background']")).to_have_count(0)


def test_bare_counts_give_ids_without_excerpts(show, fitted):
    corpus = dpgm.Corpus(fitted[1].counts)
    page = show(dpgm.ETM(n_components=3, random_state=0).fit(corpus), corpus)
    expect(page.locator("#privacy")).to_contain_text("no excerpts")
    expect(page.locator("#documents figure")).to_have_count(3)
    expect(page.locator("#documents blockquote")).to_have_count(0)


def test_the_page_works_without_excerpts(show, fitted):
    page = show(*fitted, excerpts=False)
    page.click("#list [data-topic='1']")
    expect(page.locator("#topic-number")).to_have_text("Topic 1")
    expect(page.locator("#privacy")).to_contain_text("no excerpts or ids")


def test_split_texts_are_quoted_by_passage_and_counted_by_document(show, plant):
    paragraphs = plant()
    books = ["\n\n".join(paragraphs[start : start + 40]) for start in (0, 40, 80)]
    corpus = dpgm.Corpus.from_texts(books, ids=["a", "b", "c"], paragraphs=True, max_df=1.0)
    page = show(dpgm.LDA(n_components=3, random_state=0).fit(corpus), corpus)
    expect(page.locator(".lede")).to_contain_text("in 3 documents")
    expect(page.locator("#topic-facts")).to_contain_text("passages")
    assert sorted(page.locator("#documents bdi").all_text_contents()) == ["a", "b", "c"]


@pytest.mark.parametrize(
    ("first", "second", "separator", "direction"),
    [
        ("足球 比赛 球队 冠军 教练", "股票 市场 银行 投资 经济", "，", "ltr"),
        ("سفينة بحر ميناء قبطان رحلة", "قمح مزرعة حصاد بستان بذور", " ", "rtl"),
    ],
)
def test_other_scripts_are_marked_and_searched(show, plant, first, second, separator, direction):
    corpus = dpgm.Corpus.from_texts(plant({1: first, 2: second}, separator=separator), max_df=1.0)
    page = show(dpgm.LDA(n_components=2, random_state=0).fit(corpus), corpus)
    assert set(page.locator("mark").all_text_contents()) == set(first.split())
    expect(page.locator("#documents blockquote").first).to_have_css("direction", direction)
    page.fill("#query", second.split()[0])
    assert listed(page) == [1]


def test_a_phone_needs_no_sideways_scrolling(show, fitted):
    page = show(*fitted, title="W" * 150)
    page.set_viewport_size({"width": 320, "height": 640})
    page.click("#list [data-topic='2']")
    expect(page.locator("#topic-name")).to_be_in_viewport()
    assert page.evaluate("document.documentElement.scrollWidth") == 320


def test_the_page_is_dark_on_a_dark_screen_but_not_on_paper(show, fitted):
    page = show(*fitted)

    def brightness(media):
        page.emulate_media(media=media, color_scheme="dark")
        colour = page.evaluate("getComputedStyle(document.body).backgroundColor")
        return np.mean([int(part) for part in colour[4:-1].split(",")])

    assert brightness("screen") < 50
    assert brightness("print") == 255


@pytest.mark.parametrize("width", [1300, 340])
def test_the_joint_map_puts_words_by_their_topic_and_no_label_on_another(show, fitted, overlaps, width):
    model, corpus = fitted
    page, topic = show(model, corpus), topic_of(model, "jury")
    page.set_viewport_size({"width": width, "height": 900})
    page.select_option("#joint-topic", str(topic))
    labels, markers = page.locator("#joint-plot > text"), page.locator("#joint-plot > g")
    assert set(page.locator("#joint-plot .own").all_text_contents()) == set(model.top_words(12)[topic])
    assert overlaps(page.locator("#joint-plot > *")) == 0

    def centres(elements):
        script = "all => all.map(n => n.getBoundingClientRect()).map(b => [b.x + b.width / 2, b.y + b.height / 2])"
        return np.array(elements.evaluate_all(script))

    nearest = np.linalg.norm(centres(labels)[:, None] - centres(markers), axis=2).argmin(axis=1)
    numbers = np.array(markers.all_text_contents(), int)
    assert np.mean(numbers[nearest] == [topic_of(model, word) for word in labels.all_text_contents()]) > 0.9
    page.locator("#joint-topics button").nth(1).press("Enter")
    expect(page.locator("#joint-topic")).to_have_value(str(numbers[1]))
