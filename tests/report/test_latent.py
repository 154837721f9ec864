"""The page of a latent-variable model."""

import base64
import io
import re

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from playwright.sync_api import expect

import dpgm
from dpgm.errors import InputError
from dpgm.report import latent_page, write_report
from dpgm.report.latent_space import latent_space

MARKUP = "</script><img src=x>{{7*7}}"
SMALL = {"max_epochs": 3, "n_jobs": 1}


@pytest.fixture(autouse=True)
def few_draws(monkeypatch):
    monkeypatch.setattr(latent_page, "_MOST_DRAWS", 10_000)


@pytest.fixture(scope="module")
def table():
    rng = np.random.default_rng(0)
    groups = np.arange(150) % 3
    values = 4 * rng.normal(size=(3, 5))[groups] + rng.normal(size=(150, 5))
    frame = pd.DataFrame(values, columns=[MARKUP, "b", "c", "d", "e"])
    return dpgm.EFPCA(3, **SMALL).fit(frame), frame, np.array(["ash", "elm", MARKUP])[groups]


@pytest.fixture(scope="module")
def images():
    pixels = np.random.default_rng(0).integers(0, 256, (60, 6, 8, 3), np.uint8)
    return dpgm.VAE(2, hidden_size=8, **SMALL).fit(pixels), pixels


def html(model, data, folder, **options):
    return write_report(model, data, folder / "report.html", **options).read_text("utf-8")


def numbers(locator):
    return [float(text.replace("−", "-").replace(",", "")) for text in locator.all_text_contents()]


def test_a_tables_page_gives_the_models_figures_and_rows(show, table):
    model, frame, labels = table
    scores = model.evaluate(frame, 100)
    page = show(model, frame[frame.columns[::-1]], labels=labels, scores=scores, account=[("File", MARKUP)])
    expect(page.locator(".lede")).to_contain_text("150 rows of 5 columns by 3 latents")
    figures = numbers(page.locator("#likelihood b").first) + numbers(page.locator("#use b"))
    collapse = model.collapse_
    expected = [scores["log_likelihood"], collapse.active_units, collapse.mutual_information, collapse.kl]
    assert figures == pytest.approx(expected, abs=0.051)
    expect(page.locator("#likelihood")).to_contain_text("100 draws")
    expect(page.locator("#samples .histograms figure")).to_have_count(5)
    expect(page.locator("#training polyline")).to_have_count(3)

    original, copy = np.reshape(numbers(page.locator("#kept + tbody td")), (2, 5))
    row = np.abs(frame.to_numpy() - original).sum(axis=1).argmin()
    assert original == pytest.approx(frame.to_numpy()[row], rel=0.01)
    assert copy == pytest.approx(model.reconstruct(frame)[row], rel=0.01)

    page.locator("#legend button", has_text="elm").press("Enter")
    expect(page.locator("#view-neighbours circle:not(.dimmed)")).to_have_count(50)
    for part in ["#legend", "#samples", "#reconstructions", "#account"]:
        expect(page.locator(part)).to_contain_text(MARKUP)
    page.set_viewport_size({"width": 320, "height": 640})
    assert page.evaluate("document.documentElement.scrollWidth") == 320


def test_pictures_are_the_images_and_their_reconstructions(show, images):
    model, pixels = images
    page = show(model, pixels)
    assert set(page.locator("img").evaluate_all("all => all.map(image => image.naturalWidth)")) == {8}
    expect(page.locator("#samples img")).to_have_count(48)
    original, copy = (
        np.asarray(Image.open(io.BytesIO(base64.b64decode(image.get_attribute("src").split(",")[1]))))
        for image in page.locator("#reconstructions img").all()[:2]
    )
    assert (pixels == original).all(axis=(1, 2, 3)).sum() == 1
    np.testing.assert_allclose(copy, model.reconstruct(original[None])[0].clip(0, 255), atol=0.51)


def test_texts_stay_text_and_leave_with_the_excerpts(show, plant, tmp_path):
    texts = [f"{MARKUP} {text[:60]}" for text in plant(n_documents=40)]
    model = dpgm.VAE(2, hidden_size=8, max_epochs=1, n_jobs=1).fit(texts)
    page = show(model, texts)
    assert page.locator("#reconstructions p[dir]").first.text_content() in texts
    expect(page.locator("#samples li")).to_have_count(8)
    expect(page.locator("#likelihood")).to_contain_text("perplexity")
    assert not re.search("harbour|plough|verdict", html(model, texts, tmp_path, excerpts=False))


def test_without_excerpts_no_row_label_or_sample_is_written(table, images, tmp_path):
    model, frame, labels = table
    options = {"labels": labels, "warnings": ["Row 7 says 555-0199."]}
    shown, private = (html(model, frame, tmp_path, excerpts=flag, **options) for flag in (True, False))
    for trace in ["<th>Row<", "<th>Sample<", "<circle", "elm", "555-0199"]:
        assert trace in shown and trace not in private
    assert "Log-likelihood" in private and 'opacity="1.0"' in private
    assert "histograms" not in html(model, frame[:3], tmp_path, excerpts=False).partition("<main>")[2]
    assert "base64," not in html(*images, tmp_path, excerpts=False)


def test_the_same_inputs_give_the_same_page(table, tmp_path):
    assert html(*table[:2], tmp_path) == html(*table[:2], tmp_path)


def test_collapse_is_remarked_on_first(table, tmp_path, monkeypatch):
    model, frame, _ = table
    monkeypatch.setattr(model, "collapse_", model.collapse_._replace(unit_variances=np.zeros(3)))
    page = html(model, frame, tmp_path)
    assert page.index("The latents have collapsed") < page.index("<main>")
    assert "<b>0</b> of 3" in page


def test_an_autoencoder_has_reconstructions_but_no_samples_or_likelihood(table, tmp_path):
    frame = table[1]
    page = html(dpgm.AutoEncoder(1, hidden_size=8, **SMALL).fit(frame), frame[:1], tmp_path)
    assert 'id="reconstructions"' in page and 'id="view-line"' in page
    assert 'id="samples"' not in page and "Mutual information" not in page


def test_the_work_does_not_grow_with_the_rows_or_the_decoders_cost(table, tmp_path, monkeypatch):
    model, frame, _ = table
    seen, evaluate, transform = [], model.evaluate, model.transform
    monkeypatch.setattr(model, "evaluate", lambda X, n_particles: seen.append(len(X) * n_particles) or evaluate(X, 25))
    monkeypatch.setattr(model, "transform", lambda X: seen.append(len(X)) or transform(X))
    monkeypatch.setattr(latent_page, "_cost", lambda *_: 1e10)
    assert "60,000 rows" in html(model, np.tile(frame, (400, 1)), tmp_path)
    assert sum(seen) <= 500


def test_labels_must_match_the_rows(table, tmp_path):
    with pytest.raises(InputError, match="labels have shape"):
        html(*table[:2], tmp_path, labels=["a", "b"])


@pytest.mark.parametrize(
    ("labels", "names"),
    [
        ([10, 9, None, 9.0], ["9", "10", "no label"]),
        (["10", "9", "", "9.5"], ["9", "9.5", "10", "no label"]),
        ([True, False, "", np.nan], ["False", "True", "no label"]),
        ([*"abcdefghijkl" * 2, "m", "n"], [*"abcdefghijkl", "others"]),
        (range(1, 21), ["1 to 4", "5 to 8", "9 to 12", "13 to 16", "17 to 20"]),
        ([None, None], ["no label"]),
    ],
)
def test_labels_become_a_few_colours(labels, names):
    space = latent_space(np.zeros((len(labels), 3)), np.array(labels, object))
    assert [name for _, name in space["legend"]] == names
    assert {colour for *_, colour in space["views"]["principal"]["dots"]} == {colour for colour, _ in space["legend"]}
