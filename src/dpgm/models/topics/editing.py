"""Renaming, merging, splitting and hiding a fitted model's topics, and taking that back."""

import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import replace
from difflib import get_close_matches
from numbers import Integral
from typing import Any, Self

import numpy as np
from scipy.sparse import csr_array, vstack
from sklearn.utils.validation import check_is_fitted

from dpgm.data.corpus import Corpus
from dpgm.errors import InputError
from dpgm.models.topics import splitting
from dpgm.models.topics.documents import as_corpus
from dpgm.models.topics.edited_topics import EditedTopics
from dpgm.models.topics.edits import Edit, Hide, Merge, Rename, Reshape, Split, as_counts, as_rows, listing
from dpgm.models.topics.fitted_topics import FittedTopics
from dpgm.models.topics.naming import name_topics

Topic = int | str

_LONGEST_NAME = 100
_MOST_PARTS = 20


class Editing(FittedTopics):
    """A topic is given by its number or its name. Each edit changes the model in place, and returns it.

    Attributes
    ----------
    topic_numbers_
        The number of each row of `components_` and column of `transform`. Merging and hiding leave gaps.
    edits_
        The edits in order. `str` says what one did, and `undo_edit` counts them from 1.
    given_names_, hidden_topics_
        The names that a user gave, also as lists of seeds, and those of the hidden topics, by number.
    """

    def rename_topic(self, topic: Topic, name: str) -> Self:
        """Give a topic a name of your own."""
        numbers = self._numbers([topic])
        return self._add(Rename(numbers, *self._checked_names([name], numbers)))

    def merge_topics(self, topics: Iterable[Topic], name: str | None = None) -> Self:
        """Make one topic of several. It takes the lowest of their numbers, and the sum of their shares everywhere.

        Without a `name`, it keeps the first that you gave to one of them, or else is named by its words.
        """
        numbers = self._numbers(topics)
        if len(numbers) < 2:
            raise InputError("Merging takes two or more different topics.")
        if name is None:
            name = next((self.given_names_[number] for number in numbers if number in self.given_names_), None)
        if name is not None:
            return self._add(Merge(numbers, self._checked_names([name], numbers), True))
        rows, places = self._rows, [self.topic_index(number) for number in numbers]
        merged = as_rows((rows.sizes[places] + 1e-12) @ rows.distributions[places])
        return self._add(Merge(numbers, self._name(merged[None], rows.sizes @ rows.distributions, numbers), False))

    def split_topic(
        self,
        topic: Topic,
        X: Any,
        n_parts: int | None = None,
        *,
        names: Sequence[str] | None = None,
        times: Any = None,
    ) -> Self:
        """Split a topic into the themes that the documents `X` show within it: two, or `n_parts`, or one for each name.

        The largest part keeps the number, and the others get new ones. No other topic changes. `X` is usually what
        the model was fitted on, and a dynamic model needs its `times`.
        """
        (number,) = self._numbers([topic])
        given = None if names is None else self._checked_names([names] if isinstance(names, str) else names, [number])
        n_parts = (2 if given is None else len(given)) if n_parts is None else n_parts
        if not (isinstance(n_parts, Integral) and 2 <= n_parts <= _MOST_PARTS):
            raise InputError(f"A topic can be split in 2 to {_MOST_PARTS} --parts (n_parts), not {n_parts!r}.")
        if given is not None and len(given) != n_parts:
            raise InputError(f"Give a name for each of the {n_parts} parts, not {len(given)}.")
        corpus = self._read_with_times(X, times)
        tokens, words = self._tokens_in(number, corpus), self._rows.distributions[self.topic_index(number)]
        seed = int(self.random_state) if isinstance(self.random_state, Integral) else 0
        division = splitting.divide(tokens, corpus.counts.sum(axis=1), words, n_parts, seed, self.n_jobs)
        masses, first = division * words, self._layer().next_number
        parts = (number, *range(first, first + n_parts - 1))
        # Against the whole topic, a part is named by what sets it apart from the others.
        named = given or self._name(as_rows(masses), words, [number])
        trends = self._trace_parts(tokens, masses, corpus)
        return self._add(Split((number,), named, given is not None, parts, division, trends))

    def hide_topics(self, topics: Topic | Iterable[Topic]) -> Self:
        """Let topics join the background. The others' shares grow to sum to 1, and the perplexity stays the same."""
        numbers = self._numbers(topics)
        if not 0 < len(numbers) < self.n_components_:
            raise InputError("Hide at least one topic, and leave at least one.")
        return self._add(Hide(numbers))

    def undo_edit(self, number: int | None = None) -> Self:
        """Take back the last edit, or the one with this `number` in `edits_`, counted from 1.

        The names that were later given to a merged topic, or to the parts of a split, go with it.
        """
        if not self.edits_:
            raise InputError("There is no edit to undo.")
        number = len(self._edits) if number is None else number
        if not (isinstance(number, Integral) and 1 <= number <= len(self._edits)):
            raise InputError(f"There is no edit {number!r}. The edits run from 1 to {len(self._edits)}.")
        undone = [self._edits[number - 1]]
        made = {*undone[0].results} if isinstance(undone[0], Reshape) else set()
        for later, edit in reversed(list(enumerate(self._edits, 1))[number:]):
            if (used := tuple(sorted(made.intersection(edit.topics)))) and not isinstance(edit, Rename):
                raise InputError(
                    f"Edit {later} acts on {listing(used)}, made by edit {number}. Undo edit {later} first."
                )
            undone += [edit] if used else []
        self._set_edits(edit for edit in self._edits if edit not in undone)
        return self

    def undo_all_edits(self) -> Self:
        """Go back to exactly the model that was fitted."""
        check_is_fitted(self)
        self._set_edits(())
        return self

    def topic_index(self, topic: Topic) -> int:
        """Return a topic's row in `components_`, which is also its column in `transform`."""
        numbers, names = self.topic_numbers_.tolist(), self.topic_names_
        hidden = self.hidden_topics_
        if isinstance(topic, str):
            name = _tidied(topic)
            is_number = name.isdecimal() and len(name) < 10
            if name in names and not (is_number and int(name) in numbers):
                return names.index(name)
            topic = int(name) if is_number else next((key for key in hidden if hidden[key] == name), name)
        if isinstance(topic, Integral) and int(topic) in numbers:
            return numbers.index(int(topic))
        for place, edit in reversed(list(enumerate(self._edits, 1))):
            if isinstance(topic, Integral) and topic in edit.topics:
                fate = "is hidden" if topic in hidden else f"was merged into topic {edit.results[0]}"
                raise InputError(f"Topic {topic} {fate}. To have it back, undo edit {place}.")
        shown = int(topic) if isinstance(topic, Integral) else topic
        near = get_close_matches(shown.lower()[:_LONGEST_NAME], names, 1) if isinstance(shown, str) else []
        remedy = f"One is called {near[0]!r}." if near else f"The topics run from {numbers[0]} to {numbers[-1]}."
        raise InputError(f"There is no topic {shown!r}. {remedy}")

    def topic_number(self, topic: Topic) -> int:
        """Return the number of a topic that is given by its number or its name."""
        return int(self.topic_numbers_[self.topic_index(topic)])

    @property
    def n_components_(self) -> int:
        return len(self.topic_names_)

    @property
    def topic_numbers_(self) -> np.ndarray:
        return np.array(list(self._edited.names)) if self._edited else np.arange(len(self.topic_names_))

    @property
    def topic_names_(self) -> list[str]:
        check_is_fitted(self)
        return list(self._edited.names.values()) if self._edited else self._fitted_names

    @topic_names_.setter
    def topic_names_(self, names: Iterable[str]) -> None:
        if self._edited:
            raise InputError("The model has been edited, so name its topics with `rename_topic`.")
        self._fitted_names = list(names)

    @property
    def edits_(self) -> list[Edit]:
        check_is_fitted(self)
        return list(self._edits)

    @property
    def given_names_(self) -> dict[int, str]:
        layer = self._layer()
        return {number: name for number, name in layer.names.items() if number in layer.given}

    @property
    def hidden_topics_(self) -> dict[int, str]:
        return dict(self._layer().hidden)

    def _read(self, documents: Any) -> Corpus:
        check_is_fitted(self)
        return as_corpus(documents, like=self, n_jobs=self.n_jobs)

    def _read_with_times(self, documents: Any, times: Any) -> Corpus:
        """A static model has no use for the `times`."""
        return self._read(documents)

    def _trace_parts(self, tokens: csr_array, masses: np.ndarray, corpus: Corpus) -> np.ndarray | None:
        """The `trends` of a split."""
        return None

    def _carry_edits(self, before: Self, corpus: Corpus) -> None:
        """After an update, apply the edits of the model as it was `before`. Splits learn the new words and periods."""
        self._set_edits(())
        for edit in before._edits:
            if isinstance(edit, Split):
                (topic,) = edit.topics
                tokens, words = self._tokens_in(topic, corpus), self._rows.distributions[self.topic_index(topic)]
                division = splitting.extend(edit.division, tokens, words)
                trends = self._trace_parts(tokens, division * words, corpus)
                edit = replace(edit, division=division, trends=trends)
            self._add(edit)

    def _layer(self) -> EditedTopics:
        check_is_fitted(self)
        return self._edited or EditedTopics(self._fitted_names, ())

    def _add(self, edit: Edit) -> Self:
        self._set_edits([*self._edits, edit])
        return self

    def _numbers(self, topics: Any) -> tuple[int, ...]:
        topics = topics if isinstance(topics, Iterable) and not isinstance(topics, str) else [topics]
        return tuple(sorted({self.topic_number(topic) for topic in topics}))

    def _shown_parts(self, corpus: Corpus) -> np.ndarray:
        """How much of each document's topics is not hidden."""
        parts, n_shown = np.ones(len(corpus)), self.n_components_
        for block in self._mixtures(corpus) if self.hidden_topics_ else ():
            parts[block.rows] = block.proportions(n_shown + len(self.hidden_topics_))[:, :n_shown].sum(axis=1)
        return parts

    def _tokens_in(self, topic: int, corpus: Corpus) -> csr_array:
        """The part of the counts that belongs to a topic."""
        layer, rows, blocks = self._layer(), [], []
        for block in self._fitted_mixtures(corpus):
            rows.append(block.rows)
            blocks.append(as_counts(block.counts, layer.tokens(topic, block.counts, block.weights, block.topics)))
        return csr_array(vstack(blocks, format="csr"))[np.argsort(np.concatenate(rows))]

    def _others_names(self, numbers: Iterable[int]) -> dict[str, int]:
        layer = self._layer()
        return {name: number for number, name in (layer.names | layer.hidden).items() if number not in numbers}

    def _name(self, topics: np.ndarray, usual: np.ndarray, replaced: Sequence[int]) -> tuple[str, ...]:
        return tuple(name_topics(topics, usual, self.vocabulary_, taken=self._others_names(replaced)))

    def _checked_names(self, given: Iterable[Any], replaced: Sequence[int]) -> tuple[str, ...]:
        taken, names = self._others_names(replaced), list[str]()
        for name in given:
            if not isinstance(name, str) or not 0 < len(name := _tidied(name)) <= _LONGEST_NAME:
                raise InputError(f"A topic's name must be text of 1 to {_LONGEST_NAME} characters.")
            if any(unicodedata.category(letter) in ("Cc", "Cs") for letter in name):
                raise InputError(f"The name {name!r} has a character that cannot be shown. Type it again.")
            if name in taken or name in names:
                owner = f"Topic {taken[name]}" if name in taken else "Another part"
                raise InputError(f"{owner} is already called {name!r}. Choose another name, or merge the two.")
            names.append(name)
        return tuple(names)


def _tidied(name: str) -> str:
    return " ".join(unicodedata.normalize("NFC", name).split())
