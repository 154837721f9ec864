"""Write a model and a corpus in today's formats: python tests/formats/build.py tests/formats/VERSION

Run it once when a format's version rises. The folders of earlier versions are never rebuilt.
"""

import json
import sys
from pathlib import Path

import pandas as pd

import dpgm

THEMES = [
    "The captain of the vessel made sail for the harbour, and the north wind filled the sail of the ship.",
    "The farmers took the ploughs to the winter wheat, and the winter wheat to the barns.",
    "Der Richter hat das Urteil nicht gesprochen, und die Zeugen sind mit dem Richter gegangen.",
]
NEW = ["A ship or vessel in the north wind", "Farmers of winter wheat", "Die Zeugen und der Richter", ""]

folder = Path(sys.argv[1])
folder.mkdir()
table = pd.DataFrame({"id": [f"{row:03}" for row in range(31)], "text": [*THEMES * 10, ""], "day": "1850-03-01"})
corpus = dpgm.read_corpus(table, time="day", variants="vessel=ship", stop_words="took", phrases=True, lemmas=True)
model = dpgm.ETM(3).fit(corpus)
model.save(folder / "model.dpgm")
corpus.save(folder / "corpus")
expected = {
    "new": NEW,
    "new_proportions": model.transform(NEW).tolist(),
    "top_words": model.top_words(3),
    "names": model.topic_names_,
    "texts": corpus.texts,
    "ids": corpus.ids,
    "status": corpus.status.tolist(),
    "tokens": corpus.counts.sum(axis=1).tolist(),
}
(folder / "expected.json").write_text(json.dumps(expected) + "\n", "utf-8")
