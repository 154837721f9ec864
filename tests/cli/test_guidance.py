"""What the commands do and say unasked, so that a first fit answers the question."""

from pathlib import Path

import numpy as np
import pandas as pd

FIT = "fit posts.csv --out results --topics 3 --refits 0"


def test_a_seed_phrase_is_counted_as_one_term_beside_the_users_kept_words(run, posts):
    posts.loc[::3, "text"] += " A north wind."
    posts.to_csv("posts.csv", index=False)
    Path("seeds.txt").write_text("sea: north wind, ship, of")
    Path("keep.txt").write_text("of")
    run(f"{FIT} --seed-words seeds.txt --keep-words keep.txt")
    seeds = pd.read_csv("results/seed_account.csv").set_index("word")["documents"]
    assert (seeds.index.tolist(), seeds["north wind"], seeds["of"]) == (["north wind", "ship", "of"], 31, 1)
    assert "--keep-words" not in run("fit results --out again --topics 3 --refits 0 --seed-words seeds.txt").err


def test_only_long_whole_texts_are_told_of_paragraphs(run):
    assert "--paragraphs" not in run(FIT).out
    words = np.random.default_rng(0).integers(900, size=(8, 10, 100))
    texts = ["\n\n".join(" ".join(f"w{word}" for word in part) for part in text) for text in words]
    pd.DataFrame({"text": texts}).to_csv("posts.csv", index=False)
    assert "--paragraphs" in run(f"{FIT} --overwrite").out
    assert "--paragraphs" not in run(f"{FIT} --overwrite --paragraphs").out


def test_a_review_gets_counts_and_titles(run, posts):
    posts.assign(Title="On " + posts["id"]).to_csv("posts.csv", index=False)
    run(FIT)
    assert pd.read_csv("results/topics.csv")["documents"].tolist() == [30, 30, 30]
    place, title = run("documents results --topic 0 -n 1").out.splitlines()[1:3]
    assert title.strip() == f"“On {place.split()[1][:3]}”"


def test_the_same_papers_from_another_database_are_not_added_again(run, posts):
    run(FIT)
    posts[:30].assign(id="s" + posts["id"]).rename(columns={"id": "EID"}).to_csv("scopus.csv", index=False)
    assert "Left out 30 documents" in run("update results scopus.csv").out
    posts[:30].assign(id="s" + posts["id"]).to_csv("more.csv", index=False)
    assert "Added 30 documents" in run("update results more.csv").out


def test_differences_that_are_averages_say_so(run, posts):
    posts.assign(side=["a", "b"] * 46, year=range(1900, 1992)).to_csv("posts.csv", index=False)
    run(FIT)
    assert "by side are averages over year" in run("effects results side*year").out
    assert "averages" not in run("effects results side+year").out
