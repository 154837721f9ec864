import io
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image

import dpgm
from dpgm.analysis.likeness import likeness
from dpgm.cli import main

QUICK = "--hidden-size 8 --max-epochs 2"


def blobs(n_rows, seed, n_blobs=4):
    random = np.random.default_rng(seed)
    labels = random.integers(n_blobs, size=n_rows)
    values = 10 * np.column_stack([labels % 2, labels // 2]) + random.normal(size=(n_rows, 2))
    return pd.DataFrame(values, columns=["a", "<b>"]).assign(label=[f"<i>kind{label}" for label in labels])


@pytest.fixture(scope="module")
def fitted(tmp_path_factory):
    """A folder with a PresGAN and a GAN of a table, and an RBM of pictures of bars."""
    folder = tmp_path_factory.mktemp("generative")
    blobs(200, 0).to_csv(folder / "blobs.csv", index=False)
    rows = np.random.default_rng(0).integers(4, size=400)
    np.savez(folder / "bars.npz", x_train=np.eye(4, dtype=np.uint8)[rows, :, None].repeat(4, axis=2), y_train=rows)
    for name, line in [
        ("presgan", f"blobs.csv {QUICK}"),
        ("gan", f"blobs.csv {QUICK}"),
        ("rbm", "bars.npz --latents 8 --max-epochs 40 --batch-size 50"),
    ]:
        source, *options = line.split()
        assert main(["fit", str(folder / source), "--model", name, "--out", str(folder / name), *options]) == 0
    return folder


def test_the_likeness_of_a_model_that_knows_half_of_the_blobs():
    class Half:
        kind_, input_shape_ = "table", (2,)

        def sample(self, n, random_state, mean):
            return blobs(n, 1, n_blobs=2).iloc[:, :2].to_numpy()

    table = blobs(800, 0)
    found = likeness(Half(), table.iloc[:, :2].to_numpy(), table["label"])
    assert min(found.samples.precision, found.baseline.precision, found.baseline.recall) > 0.9
    assert found.samples.recall == pytest.approx(0.5, abs=0.1)
    assert (found.samples.coverage.modes, found.samples.coverage.n_modes, found.accuracy) == (2, 4, 1)
    assert found.samples.coverage.kl == pytest.approx(np.log(2), abs=0.2)
    assert likeness(Half(), table.iloc[:, :2].to_numpy(), table["a"]).samples.coverage is None
    assert likeness(Half(), table.iloc[:19, :2].to_numpy()) is None


def test_evaluate_gives_the_models_own_likelihood_and_names_its_features(run, fitted):
    (table := blobs(30, 1)).iloc[:, ::-1].to_csv("new.csv", index=False)
    scores = json.loads(run(f"evaluate {fitted}/presgan new.csv --particles 50 --json").out)
    assert scores["log_likelihood"] == pytest.approx(dpgm.load(fitted / "presgan").score_samples(table, 50).mean())
    assert (scores["features"], scores["samples"], scores["rows"]) == ("standardised columns", 15, 30)
    printed = run(f"evaluate {fitted}/gan").out
    for part in ("100 samples", "not FID", "of 4 labels", "KL(samples || data)", "no likelihood", "flatter"):
        assert part in printed
    scores = json.loads(run(f"evaluate {fitted}/rbm --json").out)
    assert scores["exact"] is True
    assert -np.log(4) > scores["log_likelihood"] > 16 * (0.25 * np.log(0.25) + 0.75 * np.log(0.75))


def test_samples_and_tables_are_the_models_own(run, fitted):
    drawn = pd.read_csv(io.StringIO(run(f"sample {fitted}/gan -n 5 --seed 3").out))
    assert list(drawn) == ["a", "<b>"]
    np.testing.assert_allclose(drawn, dpgm.load(fitted / "gan").sample(5, 3), rtol=1e-6)
    run(f"sample {fitted}/rbm -n 4 --steps 3")
    assert Image.open("samples.png").size == (130, 130)
    run(f"transform {fitted}/rbm {fitted}/bars.npz --out units.csv --particles 5")
    expected = dpgm.load(fitted / "rbm").transform(np.load(fitted / "bars.npz")["x_train"])
    np.testing.assert_allclose(pd.read_csv("units.csv").filter(like="latent_"), expected, atol=1e-6)
    blobs(5, 1).to_csv("new.csv", index=False)
    run(f"transform {fitted}/presgan new.csv --out scored.csv --particles 30")
    assert list(pd.read_csv("scored.csv"))[:3] == ["id", "status", "log_likelihood"]


def test_the_page_shows_samples_beside_the_data_with_the_noise_and_the_mixing(run, fitted):
    page, model = (fitted / "presgan/report.html").read_text("utf-8"), dpgm.load(fitted / "presgan")
    assert page.count("<circle") == 200
    for part in ("&lt;b&gt;", "&lt;i&gt;kind3", 'id="noise"', f"<b>{model.curves_['mixing'][-1]:.2f}</b>"):
        assert part in page
    assert 'id="sampler"' not in (fitted / "gan/report.html").read_text("utf-8")
    assert (fitted / "rbm/report.html").read_text("utf-8").count("<img") == 36 + 36 + 8
    for name in ("presgan", "rbm"):
        run(f"report {fitted}/{name} --no-excerpts --out {name}.html")
        page = Path(f"{name}.html").read_text("utf-8")
        assert "Precision" in page
        assert not any(part in page for part in ("<circle", "<img", "kind3", "<th>Sample"))


@pytest.mark.parametrize("shape", [(6, 1), (6, 5), (24, 8, 8, 3)])
def test_few_rows_of_any_shape_get_results_that_can_be_repeated(shape):
    values = np.random.default_rng(0).random(shape)
    report = dpgm.write_results(dpgm.PresGAN(hidden_size=4, max_epochs=1).fit(values), values, "results")
    assert ("Precision" in report.read_text("utf-8")) == (shape[0] >= 20)
    assert dpgm.repeat("results", out="again").is_same


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("transform {0}/gan {0}/blobs.csv --out new.csv", "--veegan"),
        ("evaluate {}/gan --particles 5", "--particles does not apply"),
        ("evaluate {}/rbm --proposal map", "--proposal does not apply"),
        ("sample {}/gan --steps 5", "--steps does not apply"),
        ("sample {}/gan --prompt ship", "--prompt does not apply"),
        ("topics {}/gan", "does not apply"),
        ("edit {}/gan --hide 1", "does not apply"),
        ("fit posts.csv --model gan --out new", "holds texts"),
        ("fit {}/blobs.csv --model gan --consensus --out new", "option of: etm"),
    ],
)
def test_a_mistake_gets_a_plain_message_and_changes_nothing(run, snapshot, fitted, line, message):
    before = snapshot()
    assert message in run(line.format(fitted), status=2).err.partition("dpgm: ")[2]
    assert snapshot() == before
