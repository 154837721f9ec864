"""What a fresh installation relies on: the declared libraries, advice that can be followed, and no network."""

import ast
import re
import shlex
import subprocess
import sys
import tomllib
from importlib.metadata import packages_distributions
from pathlib import Path

import pytest

import dpgm
from dpgm import neural

ROOT = Path(__file__).parents[1]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
EXTRAS = {name: own for name, own in PROJECT["optional-dependencies"].items() if name not in ("benchmarks", "dev")}
REQUIREMENTS = [line for own in (PROJECT["dependencies"], *EXTRAS.values()) for line in own if "dpgm" not in line]


def name_of(requirement):
    return requirement.partition(">=")[0].lower().replace("_", "-")


@pytest.fixture(scope="module")
def sources():
    """The syntax nodes of each source file."""
    return {file: list(ast.walk(ast.parse(file.read_bytes()))) for file in (ROOT / "src").rglob("*.py")}


def strings(nodes):
    return [node.value for node in nodes if isinstance(node, ast.Constant) and isinstance(node.value, str)]


def imported(nodes):
    names = [node.module for node in nodes if isinstance(node, ast.ImportFrom)]
    names += [alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names]
    return {name.partition(".")[0] for name in names}


def test_the_libraries_that_are_imported_are_those_that_are_declared(sources):
    modules = set().union(*map(imported, sources.values())) - sys.stdlib_module_names - {"dpgm"}
    homes = packages_distributions()
    used = {name_of(homes[module][0]) for module in modules}
    # The readers of documents are imported by their names.
    assert used | set(map(name_of, EXTRAS["documents"])) == set(map(name_of, REQUIREMENTS))


def test_advice_names_declared_libraries_and_so_works_from_any_folder(sources):
    texts = [text for nodes in sources.values() for text in strings(nodes)]
    advised = {word for text in texts for line in re.findall("pip install (.*)", text) for word in shlex.split(line)}
    assert advised <= {*REQUIREMENTS, *map(name_of, REQUIREMENTS)}
    assert set(map(name_of, advised)) >= {name_of(own[-1]) for own in EXTRAS.values()}


def test_an_old_torch_is_refused_by_name(monkeypatch):
    monkeypatch.setattr(neural, "_torch_version", lambda: "2.9.1+cpu")
    with pytest.raises(dpgm.InputError, match=r"VAE needs a later PyTorch than 2\.9\.1.*pip install"):
        dpgm.VAE().fit([[1.0], [2.0]])


def test_a_possessive_group_is_atomic(sources):
    """Before Python 3.11.5, `re` loses its place in `(?:...)*+`, and may never return. `(?>...)*+` means the same."""
    patterns = [text for nodes in sources.values() if "regex" not in imported(nodes) for text in strings(nodes)]
    for pattern in (pattern for pattern in patterns if re.search(r"\)[*+]\+", pattern)):
        opened = []
        for token in re.findall(r"\\.|\[(?:\\.|[^\]])+\]|\(\?>|\(|\)(?:[*+]\+)?", pattern):
            if token[0] == "(":
                opened.append(token)
            elif token[0] == ")":
                assert opened.pop() == "(?>" or token == ")", pattern


def test_no_step_looks_up_a_host_or_connects_to_one(letters, tmp_path):
    (tmp_path / "letters.txt").write_text("\n".join(letters), "utf-8")
    program = """if True:
        import sys

        def refuse(event, arguments):
            if event in ("socket.connect", "socket.sendto", "socket.getaddrinfo", "socket.gethostbyname"):
                print("NETWORK", event, arguments, file=sys.stderr)
                raise RuntimeError(event)

        sys.addaudithook(refuse)
        from dpgm.cli import main

        assert main("demo --since 2020 --table addresses.csv".split()) == 0
        assert main("fit letters.txt --topics 3 --lemmas --refits 0 --out out".split()) == 0
        assert main("fit letters.txt --topics 3 --embeddings owner/absent --out other".split()) == 2
    """
    done = subprocess.run([sys.executable, "-c", program], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert "NETWORK" not in done.stderr
    assert "add --download" in done.stderr
