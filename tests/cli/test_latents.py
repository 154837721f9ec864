import io
import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from scipy.stats import multivariate_normal

import dpgm
from dpgm.cli import main

LOADINGS = np.array([[2.0, 1, -1, 0.5]])
QUICK = "--latents 2 --hidden-size 16 --max-epochs 2"


def draw(n_rows, seed):
    random = np.random.default_rng(seed)
    values = 10 + random.normal(size=(n_rows, 1)) @ LOADINGS + 0.5 * random.normal(size=(n_rows, 4))
    table = pd.DataFrame(values.round(3), columns=["a", "b", "c", "=d"])
    return table.assign(id=[f"{row:04}" for row in range(n_rows)], side=np.where(table["a"] > 10, "left", "right"))


def read(path):
    return pd.read_csv(path, dtype={"id": str})


@pytest.fixture(scope="module")
def fitted(tmp_path_factory):
    """The results of EF-PCA on a table with decimal commas, whose second row is incomplete."""
    folder, table = tmp_path_factory.mktemp("efpca"), draw(600, 0)
    table.loc[1, "b"] = np.nan
    table.to_csv(folder / "table.csv", sep=";", decimal=",", index=False)
    options = "--model efpca --latents 1 --learning-rate 0.01 --max-epochs 60 --skip-incomplete --quiet"
    assert main(["fit", str(folder / "table.csv"), "--out", str(folder / "results"), *options.split()]) == 0
    return folder / "results"


def test_the_latents_keep_a_row_for_each_record(fitted):
    names = {path.name for path in fitted.iterdir()}
    assert names == {"model.dpgm", "report.html", "latents.csv", "data.dpgm", "record.json"}
    latents, table = read(fitted / "latents.csv"), draw(600, 0)
    assert list(latents) == ["id", "status", "latent_0", "side"]
    assert latents[["id", "side"]].equals(table[["id", "side"]])
    assert latents["status"][:3].tolist() == ["ok", "incomplete", "ok"]
    assert latents["latent_0"].isna().tolist() == (latents.index == 1).tolist()
    assert abs(latents["latent_0"].corr(table["a"])) > 0.95


def test_transform_matches_columns_by_name(run, fitted):
    draw(600, 0).iloc[:, ::-1].assign(extra=1).to_csv("new.csv", index=False)
    run(f"transform {fitted / 'model.dpgm'} new.csv --out table.csv --particles 30")
    found = read("table.csv").drop(index=1)
    np.testing.assert_allclose(found["latent_0"], read(fitted / "latents.csv")["latent_0"].dropna(), atol=1e-5)
    assert {"log_likelihood", "standard_error", "pareto_k", "extra"} < set(found)


def test_evaluate_finds_the_true_log_likelihood(run, fitted):
    (table := draw(300, 1)).to_csv("new.csv", index=False)
    scores = json.loads(run(f"evaluate {fitted} new.csv --particles 100 --json").out)
    truth = multivariate_normal(np.full(4, 10), LOADINGS.T @ LOADINGS + np.eye(4) / 4).logpdf(table.iloc[:, :4])
    assert scores["log_likelihood"] == pytest.approx(truth.mean(), abs=0.1)
    assert (scores["rows"], scores["held_out"], scores["n_particles"], scores["active_units"]) == (300, True, 100, 1)
    printed = run(f"evaluate {fitted} --particles 100 --rows 50").out
    for part in ("higher is better", "100 particles", "pareto_k", "at most 3.91", "these 50 rows, so they flatter"):
        assert part in printed
    assert json.loads(run(f"evaluate {fitted} --particles 2 --json").out)["pareto_k"] is None


def test_samples_of_a_table_have_its_columns_and_its_scale(run, fitted):
    printed = run(f"sample {fitted} --count 2000").out
    samples = pd.read_csv(io.StringIO(printed))
    assert list(samples) == ["a", "b", "c", "'=d"]
    np.testing.assert_allclose(samples.mean(), 10, atol=0.4)
    np.testing.assert_allclose(samples.std(), np.hypot(LOADINGS[0], 0.5), rtol=0.15)
    run(f"sample {fitted} --count 2000 --out samples.csv")
    assert Path("samples.csv").read_text() == printed != run(f"sample {fitted} --count 2000 --seed 1").out


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("topics {}", "has latents, not topics"),
        ("sample {} --out new.png", ".csv or .tsv or .npy"),
        ("sample {} --out posts.csv", "--overwrite"),
        ("sample {} --count 0", "at least 1"),
        ("evaluate {} --particles 0", "at least 1"),
        ("transform {} posts.csv --out new.csv", "lacks columns"),
        ("transform {} table.csv --time a --out new.csv", "--time does not apply"),
        ("fit posts.csv --model efpca --out new", "holds texts"),
        ("fit table.csv --out new", "--model vae"),
        ("fit table.npy --out new", "--model vae"),
        ("fit table.csv --model vae --topics 3 --out new", "--topics does not apply to --model vae"),
        ("fit table.csv --model vae --min-df 3 --out new", "--min-df does not apply to --model vae"),
        ("fit table.csv --model vae --latents 0 --out new", "--latents"),
        ("fit table.csv --model vae --encoder mine --out new", "--encoder"),
        ("fit table.csv --model efpca --skip --out new", "option of: vae, autoencoder"),
        ("fit table.csv --model vae --likelihood poisson --out new", "row 0"),
    ],
)
def test_a_mistake_gets_a_plain_message_and_changes_nothing(run, snapshot, fitted, line, message):
    draw(20, 0).to_csv("table.csv", index=False)
    np.save("table.npy", np.eye(3))
    before = snapshot()
    assert message in run(line.format(fitted), status=2).err.partition("dpgm: ")[2]
    assert snapshot() == before


def test_a_folder_of_images_gives_a_grid_of_samples(run):
    for number in range(20):
        pixels = np.zeros((8, 16), np.uint8)
        pixels[:, :8] = 255
        Path(f"scans/{number % 2}").mkdir(parents=True, exist_ok=True)
        Image.fromarray(pixels).save(f"scans/{number % 2}/{number}.png")
    printed = run(f"fit scans --model vae --out results {QUICK}").out
    for part in ("bernoulli", "kl", "mutual_information", "active_units", "The latents have collapsed"):
        assert part in printed
    assert read("results/latents.csv")["folder"].tolist() == [0] * 10 + [1] * 10
    run("sample results --count 6 --mean")
    grid = np.asarray(Image.open("samples.png"))
    assert grid.shape == (2 * 32 + 2, 3 * 64 + 4)
    assert grid[-32:, -64:-32].min() > 200 > 55 > grid[-32:, -32:].max()
    run("sample results --count 6 --out samples.npy")
    assert np.load("samples.npy").shape == (6, 8, 16)
    run("report results --title Scans")
    assert "<title>Scans" in Path("results/report.html").read_text("utf-8")


def test_texts_are_fitted_scored_and_drawn(run, letters):
    assert json.loads(run(f"fit posts.csv --model vae --out results {QUICK} --json").out)["kind"] == "texts"
    assert read("results/latents.csv")["status"].tolist() == ["ok"] * 90 + ["empty", "ok"]
    assert "perplexity" in run("evaluate results posts.csv --particles 3").out
    drawn = run("sample results -n 4").out
    assert drawn.count("\n") == 4
    assert set(drawn.lower().split()) & set(letters[0].split())


def test_an_autoencoder_is_scored_but_not_sampled(run):
    np.savez("data.npz", x_train=draw(50, 0).iloc[:, :4], x_test=draw(30, 1).iloc[:, :4])
    run(f"fit data.npz --model autoencoder --out results {QUICK} --noise 0.1")
    scores = json.loads(run("evaluate results data.npz --json").out)
    assert scores["rows"] == 30
    assert scores["reconstruction_log_likelihood"] == dpgm.load("results").score(np.load("data.npz")["x_test"])
    assert "no prior" in run("sample results", status=2).err
    assert "does not apply" in run("evaluate results --particles 5", status=2).err


def test_a_diverging_fit_keeps_its_last_good_model_and_replaces_nothing(run, snapshot):
    np.save("counts.npy", np.random.default_rng(0).poisson(1.0, (300, 5)))
    fit = f"fit counts.npy --model vae --out results --overwrite {QUICK}"
    run(fit)
    before = snapshot()
    assert "last-good.dpgm" in run(fit + " --learning-rate 1e12", status=2).err
    assert before.items() < snapshot().items()
    assert np.isfinite(dpgm.load("results/last-good.dpgm").transform(np.load("counts.npy"))).all()


def test_without_torch_the_command_says_what_to_install(fitted):
    program = f"""if True:
        import sys
        from importlib.machinery import PathFinder

        class WithoutTorch(PathFinder):
            @classmethod
            def find_spec(cls, name, *rest):
                return None if name == "torch" else super().find_spec(name, *rest)

        sys.meta_path[sys.meta_path.index(PathFinder)] = WithoutTorch
        import dpgm
        from dpgm import *
        from dpgm.cli import main
        for line in ("fit absent.npy --model vae --out new", "fit posts.csv --model nvdm --out new"):
            assert main(line.split()) == 2
        assert main(["sample", {str(fitted)!r}]) == 2
        dpgm.inference
    """
    errors = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True).stderr
    assert errors.count("needs PyTorch") - errors.count("raise InputError") == 4, errors
    assert "InputError: dpgm.inference needs PyTorch" in errors
