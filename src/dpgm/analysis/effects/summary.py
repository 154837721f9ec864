"""What is kept of effects in a folder of results: the usual answers, without the documents."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd

from dpgm.errors import InputError

# A frame's kind, its variable, and the variable that it is split by or "".
Key = tuple[str, str, str]
_OWN_COLUMNS = {"topic", "name", "estimate", "low", "high", "error", "p", "p_corrected", "variable", "value", "against"}
_OWN_COLUMNS |= {"word", "rate", "rate_elsewhere", "z"}
# A share with a wider interval than this is as good as unknown.
_VAGUE = 0.5


def column_for(variable: str) -> str:
    """The column that holds a variable's values in a frame, whose own columns it must not displace."""
    return f"{variable}_" if variable in _OWN_COLUMNS else variable


@dataclass(frozen=True, eq=False)
class Summary:
    """The frames that the report and the tables show.

    Attributes
    ----------
    settings
        The formula and the keywords of `dpgm.effects`. Values that were given in place of a column's name are True.
    variables
        Whether each is a "group", a "number" or a "date".
    facts
        The numbers of "documents", of "clusters", of documents "left_out", and of the documents in "groups";
        the variables that are "too_straight"; and the column of "authors", if one was found to cluster by.
    """

    KIND: ClassVar[str] = "effects"
    VERSION: ClassVar[int] = 1
    RESTS_ON: ClassVar[tuple[str, ...]] = ("corpus", "topics")

    settings: dict[str, Any]
    variables: dict[str, str]
    facts: dict[str, Any]
    frames: dict[Key, pd.DataFrame]

    @property
    def summary(self) -> Self:
        return self

    @property
    def level(self) -> float:
        return float(self.settings["level"])

    @property
    def name(self) -> str:
        return self.KIND + (f"-{self.settings['name']}" if self.settings["name"] else "")

    @property
    def allowance(self) -> str:
        """The end of a sentence that says what "clear" means."""
        chance = f"{100 * (1 - self.level):g}%"
        return {
            "fdr": f": of such differences, at most about {chance} are due to chance",
            "holm": f": there is at most a {chance} chance that any such difference in a variable is false",
            "none": f" by a test at {chance}, with no allowance for testing many topics",
        }[self.settings["correction"]]

    @property
    def cautions(self) -> list[str]:
        cautions = [
            f"The formula is too stiff in {name}: it takes some shares below 0, and so distorts the other differences. "
            f"Write bs({name}) for a curve."
            for name in self.facts["too_straight"]
        ]
        shares = {name: self.frames["shares", name, ""] for name in self.variables}
        vague = [name for name, frame in shares.items() if (frame["high"] - frame["low"] < _VAGUE).mean() < 0.5]
        if vague:
            cautions.append(
                f"The documents say little of the shares by {' or '.join(vague)}: they are too few, or lack some "
                "combinations of values. A formula with fewer terms may say more."
            )
        if n_all := self.facts.get("sampled_from"):
            cautions.append(
                f"These effects rest on a random sample of {self.facts['documents']:,} of the {n_all:,} documents. "
                "The intervals allow for that, and small groups were kept whole."
            )
        return cautions

    def shares(self, variable: str, *, by: str | None = None) -> pd.DataFrame:
        return self._frame("shares", variable, by or "")

    def contrasts(self, variable: str) -> pd.DataFrame:
        return self._frame("contrasts", variable, "")

    def words(self, variable: str) -> pd.DataFrame:
        return self._frame("words", variable, "")

    def tables(self, model: Any) -> dict[str, pd.DataFrame]:
        """Return one long table of each kind, with the topics' names as they are now."""
        names, parts = dict(zip(model.topic_numbers_, model.topic_names_, strict=True)), dict[str, list[Any]]()
        for (kind, variable, by), frame in self.frames.items():
            frame = frame.assign(name=frame["topic"].map(names))
            if kind != "contrasts":
                frame = frame.rename(columns={column_for(variable): "value", column_for(by): "group"})
                frame.insert(2, "variable", variable)
            if kind == "shares":
                frame.insert(4, "by", by)
                frame.insert(5, "group", frame.pop("group") if by else "")
            texts = {column: frame[column].map(label) for column in ("value", "against", "group") if column in frame}
            parts.setdefault(kind, []).append(frame.assign(**texts))
        suffixes = {"contrasts": "", "shares": "-shares", "words": "-words"}
        return {self.name + suffixes[kind]: pd.concat(frames, ignore_index=True) for kind, frames in parts.items()}

    def recomputed(self, model: Any, corpus: Any) -> "Summary":
        from dpgm.analysis.effects import effects

        if True in (self.settings["cluster"], self.settings["weights"]):
            raise InputError("These effects had clusters or weights that are in no column. Compute them again.")
        return effects(model, corpus, **self.settings).summary

    def state(self) -> dict[str, Any]:
        state: dict[str, Any] = {"settings": self.settings, "variables": self.variables, "facts": self.facts}
        state["frames"] = []
        for number, (key, frame) in enumerate(self.frames.items()):
            columns = []
            for place, (name, values) in enumerate(frame.items()):
                column, array = {"name": name}, values.to_numpy()
                if array.dtype.kind == "M":
                    column["unit"], array = "s", values.to_numpy("datetime64[s]").astype(np.int64)
                elif array.dtype.kind not in "if":
                    array, texts = pd.factorize(values)
                    column["texts"] = [str(text) for text in texts]
                columns.append(column)
                state[f"frames.{number}.{place}"] = array
            state["frames"].append({"key": list(key), "columns": columns})
        return state

    @classmethod
    def from_state(cls, state: Mapping[str, Any]) -> Self:
        frames = {}
        for number, stored in enumerate(state["frames"]):
            frame = pd.DataFrame()
            for place, column in enumerate(stored["columns"]):
                array = state[f"frames.{number}.{place}"]
                if "unit" in column:
                    array = array.astype("datetime64[s]")
                frame[column["name"]] = np.array(column["texts"], object)[array] if "texts" in column else array
            kind, variable, by = stored["key"]
            frames[kind, variable, by] = frame
        return cls(dict(state["settings"]), dict(state["variables"]), dict(state["facts"]), frames)

    def _frame(self, *key: str) -> pd.DataFrame:
        for known, frame in self.frames.items():
            if known == key:
                return frame.copy()
        raise InputError(
            f"No {key[0]} by {' and '.join(filter(None, key[1:]))} were stored. Ask dpgm.effects for them."
        )


def label(value: Any) -> str:
    """Write a group, a number or a date as people do."""
    if isinstance(value, np.datetime64 | pd.Timestamp):
        return str(pd.Timestamp(value)).removesuffix(" 00:00:00")
    return f"{value:.10g}" if isinstance(value, float) else str(value)
