"""Write an edited folder of results in today's formats: python tests/formats/build_results.py tests/formats/VERSION

Run it once when the version of the model, the corpus, the record or a finding rises.
"""

import json
import os
import sys
from pathlib import Path

import numpy as np
import pandas as pd

import dpgm
from dpgm.cli import main

RANDOM = np.random.default_rng(0)
THEMES = [
    ["ship", "sail", "harbour", "captain"],
    ["wheat", "plough", "barn", "harvest"],
    ["judge", "court", "witness", "verdict"],
    ["coal", "furnace", "iron", "engine"],
    ["bishop", "chapel", "sermon", "choir"],
]
COMMANDS = [
    "fit posts.csv --text text --time year --topics 4 --prevalence town --out results",
    "edit results --split 0 --merge 1 2 --rename 3 Renamed --hide 4",
    "effects results town+year",
    "stability results",
    "sweep results --topics 2 3 4",
]

folder = Path(sys.argv[1])
folder.mkdir()
os.chdir(folder)
rows = np.arange(120)
texts = [" ".join(RANDOM.choice(THEMES[row % 5], 12)) for row in rows]
table = pd.DataFrame({"text": texts, "year": 1850 + rows // 40, "town": RANDOM.choice(["north", "south"], 120)})
table.to_csv("posts.csv", index=False)
for command in COMMANDS:
    assert main(command.split()) == 0
for path in [Path("posts.csv"), *Path("results").glob("*.csv"), Path("results/report.html")]:
    path.unlink()
model, corpus = dpgm.load("results"), dpgm.Corpus.load("results/corpus")
expected = {
    "numbers": model.topic_numbers_.tolist(),
    "names": model.topic_names_,
    "proportions": model.transform(corpus[:4]).tolist(),
    "unedited": model.unedited().transform(corpus[:4]).tolist(),
    "findings": ["effects", "stability", "sweep"],
}
Path("expected.json").write_text(json.dumps(expected) + "\n", "utf-8")
