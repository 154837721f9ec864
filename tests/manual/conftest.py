"""Finds the manual's pages and their examples. A test that takes `page` or `task` runs for each such page."""

import io
import re
import shlex
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path

import pytest

from dpgm.cli import main

ROOT = Path(__file__).parents[2]
BLOCK = re.compile(r"^```(\w*)\n(.*?)^```|(?<=\n\n)((?: {4}[^\n]+\n)+)", re.DOTALL | re.MULTILINE)
# Outside a block of `sh`, a line is a command if it starts so. Other lines there are output, or equations.
COMMAND = re.compile(r"\s*([A-Z_]+=\S* )*(dpgm|torchrun|python|PYTHON|pytest|make|pip) ")


@dataclass
class Page:
    path: Path

    @property
    def text(self):
        return self.path.read_text("utf-8")

    @property
    def prose(self):
        return BLOCK.sub("", self.text)

    def examples(self):
        """Yield each ("python", program), ("command", words) and (file name, content), in the page's order.

        A block is a file if the sentence before it ends with the file's name and a colon.
        """
        for block in BLOCK.finditer(self.text):
            kind, body = block[1], block[2] or block[3]
            if kind == "python":
                yield kind, body
            elif named := re.search(r"`([\w-]+\.txt)`:\n\n$", block.string[: block.start()]):
                yield named[1], body
            else:
                for line in body.replace("\\\n", "").splitlines():
                    if (kind == "sh" or COMMAND.match(line)) and (words := shlex.split(line, comments=True)):
                        yield "command", words


def pytest_generate_tests(metafunc):
    pages = {
        path.relative_to(ROOT).as_posix(): Page(path)
        for path in [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
    }
    # The tutorial has real documents, and a test of its own. The benchmarks need their data sets.
    tasks = {name: page for name, page in pages.items() if not re.match("docs/(tutorial|benchmarks)", name)}
    tasks = {name: page for name, page in tasks.items() if any(page.examples())}
    for argument, chosen in {"page": pages, "task": tasks}.items():
        if argument in metafunc.fixturenames:
            metafunc.parametrize(argument, chosen.values(), ids=chosen.keys())


@pytest.fixture
def page_at():
    return lambda path: Page(ROOT / path)


@pytest.fixture
def follow(tmp_path, monkeypatch, capsys):
    """Return a function that does as a page says, in an empty folder, and returns Python's names and the output."""
    monkeypatch.chdir(tmp_path)

    def run(words):
        if words[0] == "cat":
            files, words = words[1 : words.index("|")], words[words.index("|") + 1 :]
            piped = b"".join(Path(file).read_bytes() for file in files)
            monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(piped)))
        # These need the network or a GPU, or are slow and have a test of their own. Their flags are checked.
        if words[0] == "dpgm" and words != ["dpgm", "demo"] and not {"--download", "--device"} & set(words):
            assert main(words[1:]) == 0, f"{shlex.join(words)}\n{capsys.readouterr().err}"

    def follow_page(page):
        names = {}
        for kind, example in page.examples():
            try:
                if kind == "python":
                    exec(example, names)
                elif kind == "command":
                    run(example)
                else:
                    Path(kind).write_text(example, "utf-8")
            except (AssertionError, ImportError, ValueError) as error:
                if "torch" in str(error) and not find_spec("torch"):
                    pytest.skip("The rest of the page needs torch.")
                raise
        return names, capsys.readouterr().out

    return follow_page
