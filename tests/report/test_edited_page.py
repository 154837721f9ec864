from copy import copy

import numpy as np

import dpgm

NAME = "<img src=x> Sea & sky"


def test_a_topic_keeps_its_number_all_over_the_page(fitted, show):
    _, corpus = fitted
    corpus = copy(corpus)
    corpus.times = 1900 + np.arange(len(corpus)) // 20
    model = dpgm.DynamicETM(3, random_state=0).fit(corpus)
    model.split_topic(0, corpus).merge_topics([0, 3]).hide_topics(1).rename_topic(2, NAME)
    word, page = model.top_words(1)[1][0], show(model, corpus)
    for part in ("#list", "#bubbles", "#trends"):
        links = page.locator(f"{part} a").evaluate_all("all => all.map(link => link.dataset.topic)")
        assert sorted(links) == ["0", "2"]
    assert page.inner_text("#topic-name") == NAME  # it opens on what the user named, though topic 0 is larger
    page.click("#list a")
    page.wait_for_selector("#topic-number:text('Topic 0')")
    assert page.inner_text("#topic-remarks") == "It was made by merging topics 0 and 3."
    page.click("#similar a")
    page.wait_for_selector("#topic-number:text('Topic 2')")
    assert page.inner_text("#topic-name") == NAME
    assert word in page.inner_text("#words") and word in page.inner_text("#eras")
    assert page.input_value("#joint-topic") == "2"
    page.select_option("#stretch", index=1)
    assert word in page.inner_text("#documents")
    assert "main topic of 5 of the 20" in page.inner_text("#stretch-facts")
    page.fill("#query", word)
    assert page.locator("#list a").first.get_attribute("data-topic") == "2"
    page.fill("#query", model.unedited().top_words(1)[1][0])
    assert "background has" in page.inner_text("#answer")
    assert page.locator("#edits ol li").all_inner_texts() == list(map(str, model.edits_))


def test_the_least_explained_document_is_quoted_only_with_excerpts(fitted, plant, show):
    model, _ = fitted
    medley = " ".join(model.vocabulary_)
    corpus = dpgm.Corpus.from_texts([*plant(n_documents=20), medley], like=model)
    assert show(model, corpus).locator("#explained figcaption bdi").first.inner_text() == "21"
    assert show(model, corpus, excerpts=False).locator("#explained figure").count() == 0


def test_a_topic_s_card_repeats_the_clear_differences(fitted, show):
    model, corpus = fitted
    corpus = copy(corpus)
    corpus.metadata = corpus.metadata.assign(town=np.where(np.arange(len(corpus)) % 4 < 2, "Port", "Inland"))
    findings = [dpgm.effects(model, corpus, "town")]
    assert "Inland" not in show(model, corpus, findings=findings, excerpts=False).content()
    page = show(model, corpus, findings=findings)
    assert "points larger where town is Port than where it is Inland" in page.inner_text("#topic-remarks")
    assert page.locator("nav a").all_inner_texts()[:2] == ["Topics", "Effects"]
