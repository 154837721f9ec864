import shlex
import signal
from dataclasses import dataclass

import numpy as np
import pytest
from scipy.optimize import linear_sum_assignment
from scipy.sparse import csr_array


@dataclass
class Planted:
    """Counts drawn from known topics, each of which has a block of words of its own."""

    counts: csr_array
    topics: np.ndarray
    proportions: np.ndarray

    def match(self, found):
        """The found topic that answers to each planted one, and the total variation distance between them."""
        distances = np.abs(self.topics[:, None] - found).sum(axis=2) / 2
        planted, matched = linear_sum_assignment(distances)
        return matched, distances[planted, matched]


@pytest.fixture(scope="session")
def planted():
    def draw(n_topics=6, n_documents=900, length=80, *, seed=0, concentration=0.1, everywhere=None, filler=0.0):
        """Topic 0 takes a share in the range `everywhere` of each document. 20 more words take the share `filler`."""
        random = np.random.default_rng(seed)
        topics = np.kron(np.eye(n_topics), 1 / np.arange(1, 41) ** 0.8) + 0.001
        topics /= topics.sum(axis=1, keepdims=True)
        proportions = random.dirichlet(np.full(n_topics, concentration), n_documents)
        if everywhere:
            share = random.uniform(*everywhere, (n_documents, 1))
            others = random.dirichlet(np.full(n_topics - 1, concentration), n_documents)
            proportions = np.hstack([share, (1 - share) * others])
        words = proportions @ topics
        if filler:
            words = np.hstack([(1 - filler) * words, np.full((n_documents, 20), filler / 20)])
            topics = np.pad(topics, ((0, 0), (0, 20)))
        return Planted(csr_array(random.multinomial(length, words)), topics, proportions)

    return draw


@pytest.fixture(scope="session")
def letters():
    """Ninety short texts. Text i is about the sea, the farm or the court as i % 3 is 0, 1 or 2."""
    themes = [
        "ship sail harbour anchor captain voyage cargo storm",
        "wheat plough harvest barn cattle meadow orchard barley",
        "judge jury verdict statute witness appeal lawyer trial",
    ]
    random = np.random.default_rng(0)
    return ["The " + " and the ".join(random.choice(themes[row % 3].split(), 15)) + "." for row in range(90)]


@pytest.fixture
def on_disk(monkeypatch):
    """Return a function after which a few kilobytes count as a large input."""

    def lower_the_sizes():
        sizes = {"spool.IN_MEMORY": 5000, "spool.PIECE": 4000, "spool._SEGMENT": 1 << 16, "folder.MOST_LOADED": 1000}
        sizes |= {"sources.content.MOST_HELD": 2000, "sources.counts._ENTRIES_AT_ONCE": 500}
        sizes |= {"text.scan.BLOCK_CHARACTERS": 3000, "text.tally._BLOCK_ENTRIES": 300, "lazy._NUMBERS_AT_ONCE": 100}
        sizes |= {"text.repeats._ENTRIES_AT_ONCE": 500, "corpus._ENTRIES_AT_ONCE": 300, "folder._ROWS_IN_A_GROUP": 90}
        for name, size in sizes.items():
            monkeypatch.setattr(f"dpgm.data.{name}", size)

    return lower_the_sizes


@pytest.fixture
def run(capsys):
    """Return a function that runs a command line, checks its exit status, and returns its `out` and `err`."""
    from dpgm.cli import main

    def run_command(line, status=0):
        words = shlex.shlex(line, posix=True)
        # A backslash belongs to a pattern, or to a path on Windows.
        words.whitespace_split, words.escape, words.commenters = True, "", ""
        found, printed = main(list(words)), capsys.readouterr()
        assert found == status, printed.err
        return printed

    return run_command


@pytest.fixture(scope="session", autouse=True)
def _hearing_interrupts():
    """Some tests press Ctrl-C, which a job that a shell has started in the background ignores."""
    signal.signal(signal.SIGINT, signal.default_int_handler)
