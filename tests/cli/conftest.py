from pathlib import Path

import pandas as pd
import pytest


@pytest.fixture(autouse=True)
def posts(letters, tmp_path, monkeypatch):
    """Work in an empty folder with posts.csv, whose last two records carry no evidence."""
    monkeypatch.chdir(tmp_path)
    table = pd.DataFrame(
        {"id": [f"{row:03}" for row in range(92)], "text": [*letters, "", "the of and"], "year": "1850"}
    )
    table.to_csv("posts.csv", index=False)
    return table


@pytest.fixture
def snapshot():
    return lambda: {path: path.is_file() and path.read_bytes() for path in Path().rglob("*")}
