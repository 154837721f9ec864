"""Documents' times -> the periods of a dynamic model."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from datetime import date
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from dpgm.data.dates import parse_times
from dpgm.errors import InputError

MOST_PERIODS = 5000
# Each unit as a number of NumPy's days or months.
_UNITS = {"day": ("D", 1), "week": ("D", 7), "month": ("M", 1), "quarter": ("M", 3), "year": ("M", 12)}
_UNITS["decade"] = ("M", 120)
_ADJECTIVES = {"daily": "day", "weekly": "week", "monthly": "month", "quarterly": "quarter", "yearly": "year"}
_NAMED = re.compile(r"(\d{1,15})?\s*([a-z]+?)?s?")
# Weeks are counted from a Monday, and months from the year 0, so that a decade starts in a year that ends in 0.
_ORIGINS = {"D": -3, "M": -1970 * 12}
# A unit is chosen that gives the bulk of the documents at most so many periods, of at least so many documents.
_BULK = (0.01, 0.99)
_USUAL_MOST, _USUAL_DOCUMENTS, _FEW_PERIODS = 130, 20, 12
_LEAST_FILLED = 0.6
# Stray times are at most this share at each end, beyond a gap of so many times the others' span, and so many periods.
_STRAY_SHARE, _STRAY_SPANS, _STRAY_PERIODS = 0.05, 3, 20
_YEARS = (1000, 2999)
_LARGEST_NUMBER = 2**53
_NUMBER_KINDS = ("integer", "floating", "mixed-integer-float", "decimal", "empty")


def as_times(given: Any) -> np.ndarray:
    """Return whole numbers as float64 with NaN for the undated, or dates as datetime64[s] in UTC with NaT."""
    if np.ndim(given) == 2 and np.shape(given)[1] == 1:
        given = np.asarray(given)[:, 0]
    if np.ndim(given) != 1:
        raise InputError("`times` must be a list with a year, a whole number or a date for each document.")
    if isinstance(getattr(given, "dtype", None), pd.DatetimeTZDtype):
        # Midnights in a zone are its days, which in UTC might be the day or the year before.
        moments = pd.DatetimeIndex(given)
        local = moments.tz_localize(None)
        given = local if local.equals(local.normalize()) else moments.tz_convert(None)
    values = np.asarray(given)
    if values.dtype.kind == "M":
        return values.astype("datetime64[s]")
    is_dated = ~pd.isna(values)
    if values.dtype.kind in "iuf" or pd.api.types.infer_dtype(values[is_dated]) in _NUMBER_KINDS:
        numbers = np.where(is_dated, values, np.nan).astype(float)
        if np.abs(numbers[is_dated]).max(initial=0) > _LARGEST_NUMBER:
            raise InputError(
                "The times are too large to number periods. Give them as dates: pandas.to_datetime(times)."
            )
        if not (numbers[is_dated] % 1).any():
            return numbers
        if not _are_years(numbers[is_dated]):
            raise InputError("Some times are fractions. Give whole numbers, years or dates.")
    codes, distinct = pd.factorize(values.astype(object))
    return np.asarray(parse_times(np.array([*map(_as_text, distinct), ""], object)[codes].tolist(), "`times`")[0])


def _as_text(value: Any) -> str:
    if isinstance(value, pd.Period):
        value = value.start_time
    return value.isoformat() if isinstance(value, date) else str(value).strip()


def _are_years(numbers: np.ndarray) -> bool:
    early, late = np.quantile(numbers, [0.1, 0.9], method="nearest")
    return bool(_YEARS[0] <= early and late <= _YEARS[1])


def find_strays(places: np.ndarray, counts: np.ndarray, least_gap: float = _STRAY_PERIODS) -> np.ndarray:
    """Mark the sorted `places` that lie far from nearly all documents, as a slip or a stand-in like 9999-12-31 does."""
    filled, totals = places[counts > 0].astype(float), counts[counts > 0].cumsum()
    n_outer = int(_STRAY_SHARE * totals[-1])
    first, last = np.searchsorted(totals, [n_outer, totals[-1] - 1 - n_outer], side="right")
    if first == last:
        return np.zeros(len(places), bool)

    def end(outwards: np.ndarray) -> float:
        spans = np.abs(outwards - outwards[0])[:-1] + filled[last] - filled[first]
        is_far = np.abs(np.diff(outwards)) > np.maximum(_STRAY_SPANS * spans, least_gap)
        return float(outwards[np.append(is_far, True).argmax()])

    return (places < end(filled[first::-1])) | (places > end(filled[last:]))


@dataclass(frozen=True, eq=False)
class Periods:
    """Stretches of time, in order.

    Attributes
    ----------
    starts
        Where each period begins: a whole number, or a count of NumPy's days or months.
    width
        The length of each, in the same terms.
    clock
        "D" for days, "M" for months, and "" for whole numbers.
    strays
        Which periods lie far from nearly all the documents that they were cut from.
    """

    starts: np.ndarray
    width: int
    clock: str
    strays: np.ndarray | None = None

    @classmethod
    def of(cls, times: Any, period: "str | int | Periods | None" = None) -> tuple[Self, np.ndarray]:
        """Cut time into periods, and return them with each document's, which is -1 if it has no date.

        Whole numbers are periods as they stand. A calendar `period` is chosen for dates, unless it is named, or is
        the periods themselves.
        """
        times = as_times(times)
        dated = times[~np.isnan(times)]
        if not len(dated):
            raise InputError("No document has a date. Give --time (times=) years or dates, or fit a static model.")
        if isinstance(period, Periods):
            periods = cls(period.starts, period.width, period.clock)
        elif period is not None:
            periods = cls._regular(dated, *_read_period(period, dated))
        elif times.dtype.kind == "M":
            periods = cls._regular(dated, *_choose_unit(dated))
        else:
            periods = cls(np.unique(dated).astype(np.int64), 1, "")
            if len(periods) > MOST_PERIODS:
                raise InputError(
                    f"The times are {len(periods):,} different whole numbers, and the limit is {MOST_PERIODS:,} "
                    "periods.\nIf they stand for dates, give them as dates; else group them, as with --period 100."
                )
        index = periods.index(times)
        strays = find_strays(periods.elapsed, np.bincount(index[index >= 0], minlength=len(periods)))
        return replace(periods, strays=strays), index

    @classmethod
    def _regular(cls, dated: np.ndarray, clock: str, width: int) -> Self:
        """The empty periods are listed too, but for those on the way to a stray time."""
        usual, strays = _cover(dated, clock, width)
        if (count := len(usual) + len(strays)) > MOST_PERIODS:
            span = " to ".join(cls(np.array([usual[0], usual[-1]]), width, clock).labels)
            raise InputError(
                f"The times run from {span}: {count:,} periods, and the limit is {MOST_PERIODS:,}.\n"
                "Give a longer --period, or correct the times if that span is wrong."
            )
        return cls(np.union1d(usual, strays), width, clock)

    def extended(self, times: Any, *, has_gaps: bool) -> Self:
        """Return these periods, and as many more of their kind as the `times` need.

        With `has_gaps`, whole numbers stay periods as they stand, and no empty ones are put between them.
        """
        times = self.comparable(times)
        dated = times[~np.isnan(times)]
        needed = self.of(dated)[0] if has_gaps and not self.clock else self._regular(dated, self.clock, self.width)
        return replace(needed, starts=np.union1d(self.starts, needed.starts), strays=None)

    def comparable(self, times: Any) -> np.ndarray:
        """Return `times` as dates or as whole numbers, whichever the periods are."""
        times = as_times(times)
        result = np.full(len(times), np.datetime64("NaT", "s") if self.clock else np.nan)
        is_dated = ~np.isnan(times)
        if is_dated.any():
            result[is_dated] = self._comparable(times[is_dated])
        return result

    def __len__(self) -> int:
        return len(self.starts)

    def index(self, times: Any, *, nearest: bool = True) -> np.ndarray:
        """Return the period of each time, and -1 for none. A time outside all periods gets the `nearest`, or -1."""
        times = as_times(times)
        is_dated = ~np.isnan(times)
        index = np.full(len(times), -1)
        if not is_dated.any():
            return index
        ticks = _ticks(self._comparable(times[is_dated]), self.clock)
        before = np.maximum(np.searchsorted(self.starts, ticks, side="right") - 1, 0)
        after = np.minimum(before + 1, len(self) - 1)
        overshoot = ticks - (self.starts[before] + self.width - 1)
        if nearest:
            index[is_dated] = np.where(overshoot > self.starts[after] - ticks, after, before)
        else:
            index[is_dated] = np.where((overshoot <= 0) & (ticks >= self.starts[0]), before, -1)
        return index

    @property
    def values(self) -> np.ndarray:
        """The first number, or the first day, of each period."""
        return self.starts.astype(f"datetime64[{self.clock}]").astype("datetime64[D]") if self.clock else self.starts

    @property
    def elapsed(self) -> np.ndarray:
        """The time from the first period to each, in periods."""
        return (self.starts - self.starts[0]) / self.width

    @property
    def positions(self) -> np.ndarray:
        """`elapsed` for a fit. Strays are drawn in to about the others' span, lest they set the scale of all change."""
        if self.strays is None or not self.strays.any():
            return self.elapsed
        steps, is_outer = np.diff(self.elapsed), self.strays[1:] | self.strays[:-1]
        longest = max(steps[~is_outer].sum() / is_outer.sum(), 1)
        return np.append(0, np.where(is_outer, np.minimum(steps, longest), steps).cumsum())

    @cached_property
    def unit(self) -> str:
        """Such as "month" or "5 years". Whole numbers that are not years are a "period" each."""
        if not self.clock and not _are_years(self.starts):
            return "period"
        clock, width = (self.clock, self.width) if self.clock else ("M", 12 * self.width)
        for name, (its_clock, size) in reversed(_UNITS.items()):
            if its_clock == clock and width % size == 0 and (width == size or name not in ("quarter", "decade")):
                return name if width == size else f"{width // size} {name}s"
        raise ValueError(f"No unit has the clock {clock!r}.")

    @cached_property
    def labels(self) -> list[str]:
        if self.clock == "D":
            return [str(day) for day in self.values]
        if self.clock == "M" and self.width % 12:
            months = [str(month) for month in self.starts.astype("datetime64[M]")]
            return [f"{m[:-3]} Q{int(m[-2:]) // 3 + 1}" for m in months] if self.width == 3 else months
        firsts, width = (self.starts // 12 + 1970, self.width // 12) if self.clock else (self.starts, self.width)
        if self.unit == "decade":
            return [f"{first}s" for first in firsts]
        return [str(first) if width == 1 else f"{first}–{first + width - 1}" for first in firsts]

    def to_json(self) -> dict[str, Any]:
        return {"starts": self.starts.tolist(), "width": self.width, "clock": self.clock}

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> Self:
        periods = cls(np.array(stored["starts"], np.int64), int(stored["width"]), stored["clock"])
        is_in_order = len(periods) and periods.width > 0 and (np.diff(periods.starts) >= periods.width).all()
        if not is_in_order or periods.clock not in ("", *_ORIGINS):
            raise ValueError("The periods are out of order.")
        return periods

    def _comparable(self, dated: np.ndarray) -> np.ndarray:
        """Years and dates can stand for each other, where no period is shorter than a year."""
        is_date = dated.dtype.kind == "M"
        if is_date == bool(self.clock):
            return dated
        if is_date and _are_years(self.starts):
            return dated.astype("datetime64[Y]").astype(np.int64) + 1970
        if not is_date and _are_years(dated) and self.clock == "M" and self.width % 12 == 0:
            return (dated.astype(np.int64) - 1970).astype("datetime64[Y]")
        fitted, given = ("whole numbers", "dates") if is_date else ("dates", "whole numbers")
        raise InputError(
            f"The model's times are {fitted}, such as {self.values[0]}, but these are {given}. Give {fitted}."
        )


def _ticks(dated: np.ndarray, clock: str) -> np.ndarray:
    return (dated.astype(f"datetime64[{clock}]") if clock else dated).astype(np.int64)


def _starts(dated: np.ndarray, clock: str, width: int) -> np.ndarray:
    ticks = _ticks(dated, clock)
    return ticks - (ticks - _ORIGINS.get(clock, 0)) % width


def _cover(dated: np.ndarray, clock: str, width: int) -> tuple[range, np.ndarray]:
    """The starts of all periods within the usual span of the times, and those of the strays."""
    filled, counts = np.unique(_starts(dated, clock, width), return_counts=True)
    is_stray = find_strays(filled // width, counts)
    return range(filled[~is_stray][0], filled[~is_stray][-1] + 1, width), filled[is_stray]


def _read_period(period: Any, dated: np.ndarray) -> tuple[str, int]:
    """The clock and the width that the option `period` names."""
    named = _NAMED.fullmatch(str(period).strip().lower())
    count, unit = (int(named[1] or 1), _ADJECTIVES.get(named[2], named[2])) if named else (0, None)
    is_date = dated.dtype.kind == "M"
    if not count or not (unit in _UNITS or (unit is None and not is_date and named and named[1])):
        raise InputError(
            f"--period must be one of {', '.join(_UNITS)}, or several, as in '5 years'"
            f"{'' if is_date else ', or a whole number'}; not {period!r}."
        )
    if unit is None:
        return "", count
    clock, width = _UNITS[unit][0], count * _UNITS[unit][1]
    if is_date:
        return clock, width
    if clock != "M" or width % 12:
        raise InputError(
            f"The times are whole numbers, which --period {period} cannot cut. Leave it out, or give dates."
        )
    return "", width // 12


def _choose_unit(dated: np.ndarray) -> tuple[str, int]:
    """The shortest unit that the documents fill. A few stray dates do not decide it."""
    moments, counts = np.unique(dated, return_counts=True)
    usual = moments.repeat(counts * ~find_strays(moments.astype(np.int64), counts, least_gap=0))
    bulk = usual[int(_BULK[0] * len(usual)) : int(_BULK[1] * len(usual)) + 1]
    most = np.clip(len(bulk) / _USUAL_DOCUMENTS, _FEW_PERIODS, _USUAL_MOST)
    chosen, n_filled = _UNITS["decade"], 1
    for clock, width in reversed(_UNITS.values()):
        filled = np.unique(_starts(bulk, clock, width))
        is_dense = len(filled) > _LEAST_FILLED * (np.ptp(filled) // width + 1) or n_filled < 3
        is_allowed = sum(map(len, _cover(dated, clock, width))) <= MOST_PERIODS
        # A shorter unit must tell more dates apart, which days do not if every date is the first of a month.
        if is_allowed and (len(filled) == 1 or (is_dense and n_filled < len(filled) <= most)):
            chosen, n_filled = (clock, width), len(filled)
    return chosen
