import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.io import mmwrite
from scipy.sparse import csr_array

import dpgm
from dpgm.report import write_report

FIT = "fit posts.csv --out out --model topic-rnn --hidden-size 8 --max-epochs 2 --batch-size 30 --jobs 1"


def test_every_command_works_on_a_language_model(run, posts):
    found = json.loads(run(f"{FIT} --topics 3 --stop-words the,and --json").out)
    model, texts = dpgm.load("out"), posts["text"][posts["text"] != ""].tolist()
    assert [row["words"] for row in found["topics"]] == model.top_words(10)
    assert json.loads(run("topics out --topic 1 --words 4 --json").out)["topics"] == [
        {"topic": 1, "words": model.top_words(4)[1]}
    ]
    assert json.loads(run("evaluate out posts.csv --json").out)["perplexity"] == pytest.approx(model.perplexity(texts))
    assert "flatter" in run("evaluate out").out

    run("transform out posts.csv --out features.csv")
    table = pd.read_csv("features.csv", dtype={"id": str})
    assert Path("features.csv").read_bytes() == Path("out/documents.csv").read_bytes()
    assert table["id"].tolist() == posts["id"].tolist()
    assert table["status"].tolist() == ["ok"] * 90 + ["empty", "ok"]
    np.testing.assert_allclose(table[model.get_feature_names_out()].dropna(), model.transform(texts), atol=1e-5)

    Path("letter.txt").write_text(texts[1])
    expected = model.sample(2, document=texts[1], prompt="The", length=6, random_state=0)
    for document in "001", "letter.txt":
        assert run(f"sample out -n 2 --document {document} --prompt The --length 6").out.splitlines() == expected
    assert "none of these" in run("sample out --document 999", 2).err
    assert "no topic 7" in run("sample out --topic 7", 2).err


def test_the_page_keeps_text_as_text_and_can_leave_it_out():
    texts = ["ship , judge . <unk> barn <i>z"] * 30
    model = dpgm.TopicRNN(2, hidden_size=4, max_epochs=1, batch_size=30, tokenization="spaces")
    page = write_report(model.fit(texts), texts, "page.html").read_text("utf-8")
    assert "&lt;i&gt;z" in page
    assert "<i>z" not in page
    assert 'id="passages"' in page
    bare = write_report(model, texts, "page.html", excerpts=False).read_text("utf-8")
    assert not any(part in bare for part in ['id="passages"', 'id="written"', "made up"])


def test_a_plain_language_model_of_tokenized_lines(run):
    Path("lines.txt").write_text(" the <unk> rose N points \n mr. smith 's firm fell \n" * 20)
    run(FIT.replace("posts.csv", "lines.txt") + " --context none")
    assert json.loads(run("evaluate out lines.txt --json").out)["n_tokens"] == 240
    assert not Path("out/topics.csv").exists()
    assert "no topics" in run("topics out", 2).err


def test_counts_are_refused(run):
    mmwrite("counts.mtx", csr_array(np.arange(20).reshape(5, 4)))
    assert "order of the words" in run(FIT.replace("posts.csv", "counts.mtx"), 2).err
