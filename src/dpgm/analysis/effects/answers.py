"""What can be asked of a formula that has been fitted to topics' shares."""

from collections.abc import Iterable, Mapping
from functools import cached_property
from itertools import permutations, product
from typing import Any

import numpy as np
import pandas as pd

from dpgm import memory
from dpgm.analysis.effects import intervals
from dpgm.analysis.effects.regression import Estimates, Regression
from dpgm.analysis.effects.scores import score
from dpgm.analysis.effects.study import Study
from dpgm.analysis.effects.summary import Key, Summary, column_for, label
from dpgm.analysis.effects.wording import Wording
from dpgm.data.corpus import Corpus
from dpgm.errors import InputError, require_count
from dpgm.parallel import serial_blas

EVERYONE = "all documents"
# A summary splits by a variable of at most so many groups, and lists the words of at most so many.
_MOST_SPLITS, _MOST_WORDED = 8, 30
_MOST_QUESTIONS = 10_000
_BYTES_A_SCORE, _BYTES_A_ROW = 12, 200
_CLEARLY = 3.0  # standard errors


class Effects:
    """How topics' shares depend on a corpus's columns. `dpgm.effects` makes it.

    A share is a mean over documents. A variable that a question does not set stays as it is in each document, so
    groups are compared as if they were alike in everything else in the formula.

    Attributes
    ----------
    variables
        Whether each variable of the formula is a "group", a "number" or a "date".
    level
        The chance that an interval holds the truth.
    """

    KIND, VERSION, RESTS_ON = Summary.KIND, Summary.VERSION, Summary.RESTS_ON
    from_state = Summary.from_state

    def __init__(self, model: Any, corpus: Corpus, study: Study, settings: dict[str, Any], n_jobs: int | None) -> None:
        self._model, self._corpus, self._study, self._settings = model, corpus, study, settings
        self.variables = {name: coding.kind for name, coding in study.design.variables.items()}
        self.level: float = settings["level"]
        self._chosen = {}
        if settings["contrast"]:
            name = study.variable(settings["contrast"][0])
            self._chosen[name] = self._pair(name, *settings["contrast"][1:])

        job, remedy = f"Finding effects in {len(corpus):,} documents", "Give a sample of them."
        memory.require(len(corpus) * (_BYTES_A_SCORE * model.n_components_ + _BYTES_A_ROW), job, remedy)
        with serial_blas:
            tokens, self._doubts = score(model, corpus, n_jobs)
            scores = tokens if len(study.rows) == len(tokens) else tokens[study.rows]
            scores *= (study.weights / corpus.counts.sum(axis=1, dtype=np.float64)[study.rows])[:, None]
            matrix = study.design.matrix(study.table)
            self._regression = Regression(matrix, scores, study.weights, study.cells, study.clusters)

    def __repr__(self) -> str:
        return f"<Effects of {self._settings['formula']!r} on {self._model.n_components_} topics>"

    def shares(
        self, variable: str | None = None, values: Any = None, *, by: str | None = None, at: Any = None
    ) -> pd.DataFrame:
        """Return each topic's expected share in each group of a `variable`, or along it: estimate, low and high.

        `values` are the groups, numbers or dates to show. `by` names a second variable to split by, and `at` sets
        others, as in {"year": 1990}. A combination that the documents say nothing of has NaN.
        """
        study = self._study
        names = [study.variable(name) for name in (variable, by) if name is not None]
        grids = [study.grid(name) for name in names]
        if values is not None and names:
            listed = values if isinstance(values, Iterable) and not isinstance(values, str) else [values]
            grids[0] = [study.value(names[0], value) for value in listed]
        settings = self._settings_of(names, grids)
        if len(names) == 2 and values is None and self.variables[names[0]] != "group" == self.variables[names[1]]:
            # A group's curve is drawn only where it has documents.
            ends = study.table.groupby(names[1], observed=True)[names[0]].agg(["min", "max"]).loc[settings[names[1]]]
            settings = settings[settings[names[0]].between(ends["min"].to_numpy(), ends["max"].to_numpy())]
        found = self._estimate(self._questions(settings, at))
        return self._frame(settings.rename(columns=column_for), intervals.share_columns(found, self.level))

    def contrast(
        self, variable: str, value: Any, against: Any, *, at: Any = None, minus: Any = None, by: str | None = None
    ) -> pd.DataFrame:
        """Return each topic's share where `variable` is `value`, less its share where that is `against`.

        The columns are topic, name, estimate, low, high, error, p and p_corrected. `at` sets other variables, and `by`
        repeats the contrast for each value of one. With `minus`, other such settings, the same contrast there is
        taken away: that tests an interaction.
        """
        name = self._study.variable(variable)
        pair, names = self._pair(name, value, against), [] if by is None else [self._study.variable(by)]
        settings = self._settings_of(names, [self._study.grid(other) for other in names])
        if name in names:
            raise InputError(f"A contrast in {name} cannot be split by {name}. Give `by` another variable.")

        def difference(where: Any) -> np.ndarray:
            return np.subtract(*(self._questions(settings.assign(**{name: side}), where) for side in pair))

        found = self._estimate(difference(at) if minus is None else difference(at) - difference(minus))
        if np.isnan(found.values).all():
            raise InputError(
                f"The documents cannot tell {name} apart from the rest of the formula, here between "
                f"{label(pair[0])} and {label(pair[1])}.\nIf another column's groups lie within those of {name}, give "
                "it to --cluster instead. If some combinations have no documents, leave out the interaction."
            )
        return self._frame(settings.rename(columns=column_for), self._tested(found))

    def contrasts(self, variable: str) -> pd.DataFrame:
        """Return the usual contrasts of a variable, with the further columns variable, value and against.

        They are the pair that `contrast` named; or else the second of two groups against the first, each of more groups
        against all documents, or a number's ninth decile against its first.
        """
        name, study = self._study.variable(variable), self._study
        values, pair = study.grid(name), self._pair_of(name)
        questions = self._questions(pd.DataFrame({name: list(pair or values)}), None)
        questions = (
            questions[:1] - questions[1:] if pair else questions - self._questions(pd.DataFrame(index=[0]), None)
        )
        sides = {"value": pair[:1], "against": pair[1:]} if pair else {"value": values, "against": EVERYONE}
        return self._frame(pd.DataFrame({"variable": name, **sides}), self._tested(self._estimate(questions)))

    def words(self, variable: str, value: Any = None, against: Any = None, *, n: int = 10) -> pd.DataFrame:
        """Return up to `n` words for each topic and group, which that group uses most distinctly within the topic.

        A group is set against all the others; with `value` and `against`, those two are set against each other. `rate`
        is the word's share of what the group says on the topic. Other variables are not held equal here.
        """
        name, study = self._study.variable(variable), self._study
        require_count(n, "The number of words")
        if not self._has_groups(name):
            raise InputError(
                f"Words are compared between groups, but {name} has a range. Use C({name}) or decade({name})."
            )
        values = study.grid(name) if against is None else list(self._pair(name, value, against))
        is_alone = value is not None and against is None
        wanted = [values.index(study.value(name, value))] if is_alone else list(range(len(values)))
        groups = pd.Index(values).get_indexer(study.table[name].to_numpy())
        with serial_blas:
            frame = self._wording.compare(groups, wanted, n, self._settings["correction"])
        names = dict(zip(self._model.topic_numbers_, self._model.topic_names_, strict=True))
        frame.insert(1, "name", frame["topic"].map(names))
        frame.insert(2, column_for(name), pd.Series(values).to_numpy()[frame.pop("group")])
        return frame

    @cached_property
    def summary(self) -> Summary:
        """The usual answers for each variable, as the report shows and a folder stores them."""
        frames: dict[Key, pd.DataFrame] = {}
        study, regression = self._study, self._regression
        if not self.variables:
            raise InputError("The formula names no column. Give one, such as 'party' or 'party + bs(year, 5)'.")
        for name in self.variables:
            frames["contrasts", name, ""], frames["shares", name, ""] = self.contrasts(name), self.shares(name)
            if self._has_groups(name) and (name in self._chosen or len(study.grid(name)) <= _MOST_WORDED):
                frames["words", name, ""] = self.words(name, *self._chosen.get(name, ()))
        for term in study.design.terms:
            for name, by in permutations(dict.fromkeys(factor.variable for factor in term), 2):
                if self._has_groups(by) and len(study.grid(by)) <= _MOST_SPLITS and ("shares", by, name) not in frames:
                    frames["shares", name, by] = self.shares(name, by=by)
        facts = {
            "documents": study.n_documents,
            "clusters": regression.n_clusters,
            "left_out": study.n_left_out,
            "groups": {name: study.count_documents(name) for name, kind in self.variables.items() if kind == "group"},
            "too_straight": [name for name in self.variables if self._is_too_straight(name)],
        }
        facts |= {"sampled_from": study.n_sampled_from} if study.n_sampled_from else {}
        facts |= {"authors": study.authors} if study.authors else {}
        return Summary(self._settings, self.variables, facts, frames)

    @property
    def name(self) -> str:
        return self.summary.name

    def tables(self, model: Any = None) -> dict[str, pd.DataFrame]:
        """Return the tables that the command writes."""
        return self.summary.tables(self._model if model is None else model)

    def state(self) -> dict[str, Any]:
        return self.summary.state()

    @cached_property
    def _wording(self) -> Wording:
        return Wording(self._model, self._corpus, self._study)

    def _has_groups(self, name: str) -> bool:
        return self.variables[name] == "group" or self._study.table[name].nunique() == 2

    def _is_too_straight(self, name: str) -> bool:
        """Whether a variable that has no spline takes some share clearly below 0."""
        functions = {coding.factor.function for coding in self._study.design.codings if coding.factor.variable == name}
        if self._has_groups(name) or "bs" in functions:
            return False
        ends = self._estimate(self._questions(pd.DataFrame({name: self._study.high_and_low(name)}), None))
        return bool((ends.values + _CLEARLY * np.sqrt(ends.variances) < 0).any())

    def _pair(self, name: str, value: Any, against: Any) -> tuple[Any, Any]:
        pair = self._study.value(name, value), self._study.value(name, against)
        if pair[0] == pair[1]:
            raise InputError(f"A contrast needs two different values of {name}, but both are {label(pair[0])}.")
        return pair

    def _pair_of(self, name: str) -> tuple[Any, ...]:
        if name in self._chosen:
            return self._chosen[name]
        if self.variables[name] != "group":
            return self._study.high_and_low(name)
        return tuple(groups[::-1]) if len(groups := self._study.grid(name)) == 2 else ()

    def _settings_of(self, names: list[str], grids: list[list[Any]]) -> pd.DataFrame:
        if len(set(names)) < len(names):
            raise InputError(f"Give `by` another variable than {names[0]}.")
        if not 0 < np.prod([len(grid) for grid in grids]) <= _MOST_QUESTIONS:
            raise InputError(f"Ask for between 1 and {_MOST_QUESTIONS:,} combinations of values at a time.")
        return pd.DataFrame(list(product(*grids)), columns=names)

    def _questions(self, settings: pd.DataFrame, at: Any) -> np.ndarray:
        if not isinstance(at, Mapping | None):
            raise InputError('Give values to set as a dictionary, such as {"year": 1990}.')
        fixed, study = self._study.settings(at), self._study
        if twice := fixed.keys() & set(settings):
            raise InputError(f"{twice.pop()} is both asked about and set to one value. Leave one of them out.")
        return study.design.means(study.table, self._regression.cell_weights, settings.assign(**fixed))

    def _estimate(self, questions: np.ndarray) -> Estimates:
        with serial_blas:
            return intervals.with_doubts(self._regression.estimate(questions), self._doubts)

    def _tested(self, found: Estimates) -> dict[str, np.ndarray]:
        return intervals.contrast_columns(found, self.level, self._settings["correction"])

    def _frame(self, settings: pd.DataFrame, columns: Mapping[str, np.ndarray]) -> pd.DataFrame:
        """A row for each topic and, within it, each row of `settings`."""
        topics, rows = np.indices((self._model.n_components_, len(settings))).reshape(2, -1)
        return pd.DataFrame(
            {
                "topic": self._model.topic_numbers_[topics],
                "name": np.array(self._model.topic_names_, object)[topics],
                **{name: values.to_numpy()[rows] for name, values in settings.items()},
                **{name: values[rows, topics] for name, values in columns.items()},
            }
        )
