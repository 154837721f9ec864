"""A column of dates as people type them -> times. What one value leaves open, the whole column settles."""

import re
from collections.abc import Callable, Sequence
from datetime import datetime, time, timedelta, timezone, tzinfo
from functools import cache
from itertools import compress
from zoneinfo import ZoneInfo, available_timezones

import numpy as np

from dpgm.errors import InputError
from dpgm.parallel import slices

Moment = datetime | int | None  # a bare year stays a number until the column proves to hold dates

# A column of more different values, such as moments to the second, is settled by a sample of them.
_MOST_VALUES = 100_000
_NUMBER = re.compile(r"[-+]?\d{1,20}([.,]\d*)?([eE]\+?\d\d?)?")
_ISO = re.compile(r"\d{4}-(\d\d-\d\d|W\d\d)|\d{8}T")
_ZONES = {"est": -5, "edt": -4, "cst": -6, "cdt": -5, "mst": -7, "mdt": -6, "pst": -8, "pdt": -7, "jst": 9, "kst": 9}
_ZONES |= {"west": 1, "bst": 1, "cet": 1, "cest": 2, "eet": 2, "eest": 3, "msk": 3, "aest": 10, "aedt": 11}
_CLOCK = re.compile(
    r"(?:(?<![\d:])(?=\d\d?:)|(?<=\d{4}:)|(?<=\d\d ))"  # 9.30 and 9h30 are times only after a date
    r"(\d\d?)[:.h](\d\d)(?!\d)(?:[:.](\d\d)(?:[.,]\d+)?)?\s*(?:([ap])\.?m\b\.?)?\s*"
    rf"((?:z|(?:utc|gmt)?\s*[-+]\d\d?(?::?\d\d)?|{'|'.join(_ZONES)})\b)?"
)
_ZONE_NAME = re.compile(r"(?<![a-z])[a-z]+/[a-z][\w/+-]*")
_THREE_NUMBERS = re.compile(r"\D*(\d+)([-/._ 年년]) ?(\d\d?)[-/._ 月월] ?(\d+)\D*")
_YEAR_MONTH = re.compile(r"(?P<year>\d{4})[-/.m年년] ?(?P<month>\d\d?)[月월]?")
_MONTH_YEAR = re.compile(r"(?P<month>\d\d?)[-/.](?P<year>\d{4})")
_QUARTER = re.compile(r"(?<![a-z])q([1-4])(?!\d)")
_WORD = re.compile(r"[^\W\d_]{3,}")
_LANGUAGES = "en de fr es it pt nl sv da nb fi pl cs sk hr sl hu ro tr ru uk bg el ca id ar he"
_ORDERS = {"day-first": "dmy", "month-first": "mdy", "year-first": "ymd"}
_FIRST_SHORT_YEAR = 1935  # fixed, so that a file is read the same in any year
_SPREADSHEET_EPOCH, _UNIX_EPOCH = datetime(1899, 12, 30), datetime(1970, 1, 1)


def parse_times(cells: Sequence[str], column: str, style: str | None = None) -> tuple[np.ndarray, list[str]]:
    """Return the time of each cell, and warnings. An empty cell is undated.

    Years and other whole numbers give float64 with NaN, and dates give datetime64[s] in UTC with NaT.
    `style` is a value of the `dates` option.
    """
    times, warnings = _read_column(cells, _telling_values(cells), column, style)
    n_unread, unread = 0, dict[str, None]()
    for cell in filter(None, compress(cells, np.isnan(times))):
        n_unread += 1
        unread |= {cell: None} if len(unread) < 3 else {}
    examples = ", ".join(repr(cell[:40]) for cell in unread)
    if n_unread > np.count_nonzero(~np.isnan(times)) or np.isnan(times).all():
        raise InputError(
            f"The column {column} does not hold dates ({examples or 'it is empty'}). "
            "Give --time a column of years, or of dates such as 2024-01-31."
        )
    if unread:
        warnings.append(f"{n_unread:,} of the values in {column} are not dates, and count as undated: {examples}.")
    return times, warnings


def _telling_values(cells: Sequence[str]) -> list[str]:
    values = {"": None}
    for span in slices(len(cells), _MOST_VALUES):
        values |= dict.fromkeys(cells[span])
        if len(values) > _MOST_VALUES:
            return list(dict.fromkeys(["", *cells[:: 10 * len(cells) // _MOST_VALUES]]))[1:]
    return list(values)[1:]


def _read_column(
    cells: Sequence[str], telling: list[str], column: str, style: str | None
) -> tuple[np.ndarray, list[str]]:
    """Read the cells a block at a time, each in the company of the `telling` values, so that all are read alike."""
    known, warnings = _read_values(telling, column, style)
    times, places = np.empty(len(cells), known.dtype), {value: place for place, value in enumerate(["", *telling])}
    for span in slices(len(cells), _MOST_VALUES):
        block = cells[span]
        new = [value for value in dict.fromkeys(block) if value not in places]
        distinct = _read_values(telling + new, column, style)[0] if new else known
        if distinct.dtype != known.dtype or distinct[: len(known)].tobytes() != known.tobytes():
            return _read_column(cells, telling + new, column, style)
        own = places | {value: place for place, value in enumerate(new, len(places))}
        times[span] = distinct[[own[cell] for cell in block]]
    return times, warnings


def _read_values(values: list[str], column: str, style: str | None) -> tuple[np.ndarray, list[str]]:
    """Return the time of an empty cell, and then those of the distinct `values`."""
    numbers = [value for value in values if _NUMBER.fullmatch(value)]
    words = [value for value in values if not _NUMBER.fullmatch(value)]
    warnings: list[str] = []
    found = dict(zip(numbers, _read_numbers(numbers, column, style), strict=True))
    found.update(zip(words, _read_dates(words, column, style, warnings), strict=True))
    if not any(isinstance(moment, datetime) for moment in found.values()):
        return np.array([None, *map(found.get, values)], dtype=float), warnings
    moments = [_attempt(datetime, m, 1, 1) if isinstance(m, int) and m > 31 else m for m in map(found.get, values)]
    # A column of midnights holds days. In UTC, those of a zone to the east would all be the day before.
    are_days = all(m.time() == time() for m in moments if isinstance(m, datetime))
    seconds = [_seconds(m, is_day=are_days) if isinstance(m, datetime) else "NaT" for m in moments]
    return np.array(["NaT", *seconds], dtype=object).astype("datetime64[s]"), warnings


def _seconds(moment: datetime, *, is_day: bool) -> int:
    offset = timedelta() if is_day else moment.utcoffset() or timedelta()
    return (moment.replace(tzinfo=None) - _UNIX_EPOCH - offset) // timedelta(seconds=1)


def _attempt(make: Callable[..., datetime], *arguments: object) -> datetime | None:
    try:
        return make(*arguments)
    except (ValueError, OverflowError):
        return None


def _read_numbers(values: list[str], column: str, style: str | None) -> list[Moment]:
    """Read years, periods, 20240131, spreadsheet days or Unix times: the size of the middle one says which."""
    numbers = [float(value.replace(",", ".")) for value in values]
    if not numbers:
        return []
    middle = sorted(numbers, key=abs)[len(numbers) // 2]
    if style not in ("spreadsheet", "unix", "numbers"):
        if compact := _read_compact([str(int(number)) for number in numbers]):
            return compact
        if all(re.fullmatch(r"\d{4}\.(0[1-9]|1[0-2])", value) for value in values):
            return [_attempt(datetime, int(value[:4]), int(value[5:]), 1) for value in values]
        if 1e6 <= middle < 4e7:  # 31012024, or 1022024 where a spreadsheet took the zero
            digits = [f"{int(number):08}" for number in numbers]
            return _read_dates([f"{d[:2]}/{d[2:4]}/{d[4:]}" for d in digits], column, style, [])
        style = "spreadsheet" if 10_000 <= middle < 80_000 else "unix" if abs(middle) >= 4e7 else "numbers"
    if style == "spreadsheet":  # a smaller number among them is a year, or a placeholder
        floor = 3000 if middle >= 10_000 else 1
        return [_after(_SPREADSHEET_EPOCH, round(n * 86_400)) if n >= floor else int(n) for n in numbers]
    if style == "unix":  # seconds, or their thousandths, millionths or billionths; zero stands for unknown
        sizes = [number if number > 1e8 else abs(middle) for number in numbers]
        units = [1000 ** sum(size >= limit for limit in (1e11, 1e14, 1e17)) for size in sizes]
        return [_after(_UNIX_EPOCH, n // unit) if n else None for n, unit in zip(numbers, units, strict=True)]
    if all(number.is_integer() for number in numbers):
        return [int(number) for number in numbers]
    if 1000 <= middle < 3000:  # 1990.5 is the middle of 1990
        starts = [_attempt(datetime, int(number), 1, 1) for number in numbers]
        return [start and _after(start, n % 1 * 365.25 * 86_400) for start, n in zip(starts, numbers, strict=True)]
    return [int(number) if number.is_integer() else None for number in numbers]


def _after(start: datetime, seconds: float) -> datetime | None:
    return _attempt(lambda: start + timedelta(seconds=seconds))


def _read_compact(values: list[str]) -> list[Moment]:
    """Read 202401, 20240131 and 20240131235959, if nearly all the values are such. Archives write 00 for unknown."""

    def read(value: str) -> Moment:
        if len(value) not in (6, 8, 12, 14) or not "1400" <= value[:4] < "2200":
            return None
        month, day, *clock = [int(value[start : start + 2] or 0) for start in range(4, 14, 2)]
        return _attempt(datetime, int(value[:4]), month or 1, day or 1, *clock)

    moments = [int(value) if len(value) <= 4 else read(value) for value in values]
    dated = sum(isinstance(moment, datetime) for moment in moments)
    return moments if dated > 2 * moments.count(None) else []


def _read_dates(values: list[str], column: str, style: str | None, warnings: list[str]) -> list[Moment]:
    if len(values) > 1 and all(map(_is_two_years, values)):
        return [int(value[:4]) for value in values]
    found: dict[str, Moment] = {value: _attempt(datetime.fromisoformat, value) for value in values if _ISO.match(value)}
    split = {value: _split_clock(value.casefold()) for value in values if not found.get(value) and len(value) < 200}
    days = list(dict.fromkeys(day for day, *_ in split.values()))
    months = _month_names(days)
    readings = {
        name: {day: _read_day(day, order, months) for day in days}
        for name, order in _ORDERS.items()
        if name == style or style not in _ORDERS
    }
    reading = _settle(readings, column)
    reading |= _settle_century(reading, column, warnings)
    for value, (day, clock, zone) in split.items():
        moment = reading[day]
        found[value] = _after(moment.replace(tzinfo=zone), clock) if isinstance(moment, datetime) else moment
    return [found.get(value) for value in values]


def _is_two_years(value: str) -> bool:
    """A school or financial year such as 2009-10. Only a whole column of them rules out October."""
    span = re.fullmatch(r"(\d{4})[-/–](\d\d)", value)
    return bool(span and (int(span[1]) + 1) % 100 == int(span[2]))


def _settle_century(reading: dict[str, Moment], column: str, warnings: list[str]) -> dict[str, Moment]:
    """Move back the dates with years of two digits that would break up a run such as 33, 34, 36."""
    short = {day: m for day, m in reading.items() if isinstance(m, datetime) and not re.search(r"\d{4}", day)}
    years = sorted({moment.year for moment in short.values()})
    while years and years[-1] >= 2000 and years[0] - (years[-1] - 100) <= 5:
        years.insert(0, years.pop() - 100)
    if years:
        warnings.append(f"The years of two digits in {column} were read as {years[0]} to {years[-1]}.")
    return {day: _attempt(m.replace, m.year - 100) for day, m in short.items() if m.year > years[-1]}


def _split_clock(value: str) -> tuple[str, int, tzinfo | None]:
    """Take the time of day out of a value. Return the rest, the seconds from that day's start, and the zone.

    With an impossible time, nothing is left.
    """
    zone: tzinfo | None = None
    if (named := _ZONE_NAME.search(value)) and (key := _zone_names().get(named[0])):
        zone, value = ZoneInfo(key), value.replace(named[0], " ")
    if not (clock := _CLOCK.search(value)):
        return value.strip(), 0, None
    hour, minute, second, half, short = clock.groups("")
    hours, offset = int(hour) % 12 + 12 * (half == "p") if half else int(hour), 60 * _ZONES.get(short, 0)
    if signed := re.search(r"([-+])(\d\d??):?(\d\d)?$", short):
        offset = int(signed[1] + "1") * (60 * int(signed[2]) + int(signed[3] or 0))
    if int(hour) > 24 or int(minute) > 59 or int(second or 0) > 60 or abs(offset) >= 24 * 60:
        return "", 0, None
    rest = f"{value[: clock.start()]} {value[clock.end() :]}".strip()
    seconds = 3600 * hours + 60 * int(minute) + int(second or 0)
    return rest, seconds, timezone(timedelta(minutes=offset)) if short else zone


@cache
def _zone_names() -> dict[str, str]:
    return {name.casefold(): name for name in available_timezones()}


def _read_day(day: str, order: str, months: dict[str, int]) -> Moment:
    """Read a date without its time. `order` matters only where the value itself leaves it open."""
    numbers = re.findall(r"\d+", day)
    named = [months[word] for word in _WORD.findall(day) if word in months]
    if three := _THREE_NUMBERS.fullmatch(day):
        first, separator, second, third = three.groups()
        is_year_first = len(first) > 2 or separator in "年년"
        parts = dict(zip("ymd" if is_year_first else order, (first, second, third), strict=True))
    elif two := _YEAR_MONTH.fullmatch(day) or _MONTH_YEAR.fullmatch(day):
        parts = {"y": two["year"], "m": two["month"]}
        if int(parts["m"]) > 12:  # 1914-18
            return int(parts["y"])
    elif (quarter := _QUARTER.search(day)) and len(years := re.findall(r"\d{4}", day)) == 1:
        parts = {"y": years[0], "m": str(3 * int(quarter[1]) - 2)}
    elif named and len(numbers) == 2:  # the last name is the month's: "mar" is also a Spanish Tuesday
        is_year_first = len(numbers[0]) > 2 or (order == "ymd" and len(numbers[1]) <= 2)
        parts = dict(zip("yd" if is_year_first else "dy", numbers, strict=True), m=str(named[-1]))
    elif named and len(numbers) == 1 and (len(numbers[0]) == 4 or re.fullmatch(r"\D+[-']\d\d", day)):
        parts = {"y": numbers[0], "m": str(named[-1])}
    elif len(numbers) == 1 and len(numbers[0]) == 8:
        return next(iter(_read_compact(numbers)), None)
    elif numbers and len(numbers[0]) == 4 and all(len(number) == 4 for number in numbers):  # c. 1850; 1914-1918
        return None if re.search(r"\bb\.?c", day) else int(numbers[0])
    else:
        return None
    if len(parts["y"]) not in (2, 4) or len(parts.get("d", "")) > 2:
        return None
    year = int(parts["y"])
    if len(parts["y"]) == 2:
        year = _FIRST_SHORT_YEAR + (year - _FIRST_SHORT_YEAR) % 100
    return _attempt(datetime, year, int(parts["m"]) or 1, int(parts.get("d", 1)) or 1)


def _settle(readings: dict[str, dict[str, Moment]], column: str) -> dict[str, Moment]:
    """Choose the order of day and month that reads every value which any order reads."""
    if len(readings) == 1:
        return next(iter(readings.values()))
    fits = {name: {day for day, moment in reading.items() if moment} for name, reading in readings.items()}
    readable = fits["day-first"] | fits["month-first"]
    # Two digits of a year lead only with hyphens, as in 24-01-31, or where nothing else fits.
    if fits["year-first"] > readable or all(re.match(r"\d\d-\d\d-\d\d(?!\d)", day) for day in readable):
        readable |= fits["year-first"]
    else:
        del fits["year-first"]
    orders = [name for name in fits if fits[name] == readable]
    if not orders:
        one, other = (min(readable - fits[name], default="") for name in ("month-first", "day-first"))
        raise InputError(
            f"The column {column} mixes orders of day and month, as in {one!r} and {other!r}. Correct it, or give "
            "--dates day-first or --dates month-first to leave the others undated."
        )
    for day, moment in readings[orders[0]].items():
        if any(readings[name][day] != moment for name in orders):
            raise InputError(
                f"No value in the column {column} settles the order of day and month in {day!r}. "
                f"Give {' or '.join(f'--dates {name}' for name in orders)}."
            )
    return readings[orders[0]]


def _month_names(days: list[str]) -> dict[str, int]:
    """Return the month names of the column's language. Others are looked at only while some date has none."""
    dates = {frozenset(words) for day in days if re.search(r"\d", day) and (words := _WORD.findall(day))}
    tables = []
    for language in _LANGUAGES.split() if dates else ():
        names = _months_in(language)
        tables.append((sum(not words.isdisjoint(names) for words in dates), names))
        if tables[-1][0] == len(dates):
            break
    # Where two languages share a name, as Czech and Croatian do "listopad", the better fit has the last word.
    ranked = sorted(tables, key=lambda table: table[0])
    return {name: month for _, names in ranked for name, month in names.items()}


@cache
def _months_in(language: str) -> dict[str, int]:
    from babel.dates import get_month_names

    names = {"en": {"sept": 9}, "de": {"jänner": 1, "mrz": 3}, "es": {"sep": 9}}.get(language, {})
    for context in ("format", "stand-alone"):
        for width in ("wide", "abbreviated"):
            for month, name in get_month_names(width, context, language).items():
                names.update(dict.fromkeys(_WORD.findall(name.casefold())[-1:], month))
    return names
