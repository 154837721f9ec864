"""How every topic model, static or dynamic, reads and scores documents."""

from abc import abstractmethod
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from dpgm.data import spool
from dpgm.data.corpus import Corpus
from dpgm.errors import InputError
from dpgm.metrics import completion
from dpgm.metrics.completion import Average
from dpgm.models.topics.documents import as_corpus
from dpgm.models.topics.updating import Updating


class TopicModel(Updating):
    """Documents are strings, lists of tokens, a `Corpus` or a count matrix. Only a dynamic model uses `times`."""

    def transform(self, X: Any, *, times: Any = None) -> np.ndarray:
        """Return each document's topic proportions, the background left out. A row depends on its document alone.

        A document with no known word gets the prior's proportions. A `Corpus` of passages gets a row for each passage.
        """
        corpus = self._read_with_times(X, times)
        return self._proportions(corpus) if isinstance(X, Corpus) else corpus.roll_up(self._proportions(corpus))

    def fit_transform(self, X: Any, y: Any = None, *, times: Any = None) -> np.ndarray:
        """Fit, and transform the same documents, counting their words only once."""
        corpus = self._to_fit(X)
        return self.fit(corpus, times=times)._proportions(self._read_with_times(corpus, times))

    def score(self, X: Any, y: Any = None, *, times: Any = None) -> float:
        """Return the log-likelihood per token of a random half of each document, given the other half."""
        return -float(np.log(self.perplexity(X, times=times)))

    def perplexity(self, X: Any, *, times: Any = None, unseen: Any = None, average: Average = "token") -> float:
        """Return the perplexity of document completion, exp(-score). Unknown words are not scored.

        Each document of `X` is split at random, unless `unseen` gives the other halves. With the `average` "document",
        each document counts the same whatever its length.
        """
        logs, lengths, _ = self._complete(self._read_with_times(X, times), unseen)
        return completion.perplexity(logs, lengths, average)

    def evaluate(self, X: Any, *, times: Any = None, reference: Any = None) -> dict[str, float]:
        """Return the perplexity of `X`, and the topics' coherence, diversity and quality in `reference` or `X`.

        A dynamic model's coherence and diversity are means over the periods that had documents in the fit.
        """
        corpus = self._read(X)
        scores = self._word_scores(corpus if reference is None else self._read(reference))
        return {"perplexity": self.perplexity(corpus, times=times), **scores}

    @abstractmethod
    def _word_scores(self, reference: Corpus) -> dict[str, float]:
        """The scores that `metrics.evaluate_topics` gives for lists of words and their shares."""

    def _proportions(self, corpus: Corpus) -> np.ndarray:
        proportions = spool.current().matrix(len(corpus), self.n_components_)
        for block in self._mixtures(corpus):
            proportions[block.rows] = block.proportions(self.n_components_)
        return proportions

    def _complete(self, corpus: Corpus, unseen: Any = None) -> tuple[np.ndarray, ...]:
        """The log-likelihood, the number of unseen tokens and the row of each document that can be scored."""
        if unseen is None:
            sample = completion.scored_rows(corpus.counts)
            seen, rest, rows = completion.split_rows(corpus.counts if sample is None else corpus.counts[sample])
            rows = rows if sample is None else sample[rows]
        else:
            seen, rest = corpus.counts, self._read(unseen).counts
            if seen.shape != rest.shape:
                raise InputError(f"There are {seen.shape[0]:,} documents, but {rest.shape[0]:,} unseen halves.")
            rows = np.arange(len(corpus))
        return self._predict(corpus, rows, seen, rest), rest.sum(axis=1, dtype=np.float64), rows

    def _predict(self, corpus: Corpus, rows: np.ndarray, seen: csr_array, unseen: csr_array) -> np.ndarray:
        """The log-probability of each row of `unseen`, given that of `seen`. They belong to these `rows`."""
        found = np.empty(len(rows))
        for block in self._mixtures(corpus, seen, rows):
            found[block.rows] = block.log_likelihoods(unseen[block.rows])
        return found

    def _to_fit(self, X: Any) -> Corpus:
        return as_corpus(X, n_jobs=self.n_jobs, seed_words=getattr(self, "seed_words", None))
