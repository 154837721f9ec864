from pathlib import Path

import numpy as np
import pandas as pd
import pytest

# What a page leads its reader to expect, from Python's names and the files.
PROMISES = {
    "docs/effects.md": lambda _: read("results/effects.csv").query("variable == 'party'")["p_corrected"].min() < 0.05,
    "docs/embeddings.md": lambda names: (
        {word for word, _ in names["vectors"].neighbours("ship", 7)} > {"sail", "anchor", "harbour", "voyage"}
    ),
    "docs/review.md": lambda _: len(read("review/documents.csv")) == 90,
    "docs/time.md": lambda _: {"navy", "farms"} < set(read("study/timeline.csv")["name"]),
    "docs/topic-rnn.md": lambda names: names["features"].shape == (20, 2 + 16),
    "docs/updating.md": lambda names: names["done"].n_added == 15 and len(read("results/documents.csv")) == 90,
}
read = pd.read_csv


def write_documents(letters):
    rows = np.arange(90)
    table = pd.DataFrame({"id": [f"{row:03}" for row in rows], "text": letters, "year": 1850 + rows // 30})
    table["author"] = [f"writer {row % 9}" for row in rows]
    table.to_csv("posts.csv", index=False)
    table[:12].to_csv("essays.csv", index=False)
    table[12:18].to_csv("new.csv", index=False)

    # Party D speaks mostly of the sea.
    party = np.where((rows % 3 == 0) != (rows % 10 == 0), "D", "R")
    speakers = pd.DataFrame({"speaker": [f"{name} {row % 7}" for row, name in enumerate(party)]})
    speeches = table.drop(columns="author").assign(year=1970 + rows // 3, party=party, speaker=speakers["speaker"])
    speeches = speeches.assign(region=np.resize(["North", "South"], 90), weight=1.5)
    speeches[:75].to_csv("speeches.csv", index=False)
    speeches[75:].to_csv("later.csv", index=False)
    speakers = speakers.drop_duplicates()
    speakers.assign(chamber=np.resize(["House", "Senate"], len(speakers))).to_csv("speakers.csv", index=False)

    survey = pd.DataFrame({"title": "A reply", "answer": letters})
    survey.to_excel("survey.xlsx", sheet_name="2024", index=False)
    for year, part in {2023: table[:45], 2024: table[45:]}.items():
        part.to_json(f"{year}.jsonl", orient="records", lines=True)
    for row in table.itertuples():
        Path(f"letters/{row.year}").mkdir(parents=True, exist_ok=True)
        Path(f"letters/{row.year}/{row.id}.txt").write_text(row.text)
    papers = [
        f"TY  - JOUR\nTI  - {text[:20]}\nAB  - {text}\nPY  - 2015\nDO  - 10.1000/{row}\nER  - \n\n"
        for row, text in enumerate(letters)
    ]
    Path("scopus.ris").write_text("".join(papers[:80]))
    Path("later.ris").write_text("".join(papers[70:]))


def write_numbers():
    random = np.random.default_rng(0)
    pd.DataFrame(random.normal(size=(40, 4)), columns=list("abcd")).to_csv("sizes.csv", index=False)
    np.save("marks.npy", random.integers(2, size=(40, 6)))


@pytest.mark.filterwarnings("ignore:The seed list", "ignore:Topic . is wider")
def test_the_examples_run(task, page_at, follow, letters):
    write_documents(letters)
    write_numbers()
    names, _ = follow(task)
    assert all(holds(names) for name, holds in PROMISES.items() if task == page_at(name))


def test_each_promise_is_a_pages(page_at):
    assert all(any(page_at(name).examples()) for name in PROMISES)
