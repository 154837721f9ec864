from pathlib import Path
from types import SimpleNamespace

import pandas as pd
import pytest

from dpgm.cli import main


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
def run(capsys):
    def run_command(line, status=0):
        found = main(line.split())
        out, err = capsys.readouterr()
        assert found == status, err
        return SimpleNamespace(out=out, err=err)

    return run_command


@pytest.fixture
def snapshot():
    return lambda: {path: path.is_file() and path.read_bytes() for path in Path().rglob("*")}
