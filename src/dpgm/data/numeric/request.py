"""What the readers of arrays, tables and images are asked for, and what they all do about missing numbers."""

from collections.abc import Callable
from dataclasses import dataclass, fields
from typing import Any

import numpy as np

from dpgm.data.account import OK
from dpgm.data.records import NumberOptions
from dpgm.data.sources.job import Job
from dpgm.errors import InputError

INCOMPLETE = "incomplete"


@dataclass(frozen=True)
class Request:
    """The arguments of `read_dataset`."""

    job: Job
    options: NumberOptions
    like: Any
    split: str | None

    def allow(self, kind: str, *names: str) -> None:
        """Refuse any option on columns, arrays or images that was given and is not among `names`."""
        given = {option.name: getattr(self.options, option.name) for option in fields(self.options)}
        given |= {"text": self.job.options.text, "id": self.job.options.id}
        for name, value in given.items():
            if value and name not in names:
                raise InputError(f"--{name.replace('_', '-')} does not apply to {kind}. Leave it out.")

    def complete_rows(self, values: np.ndarray, describe: Callable[[int, int], str]) -> tuple[np.ndarray, np.ndarray]:
        """Return the rows in which every number is finite, and each row's status.

        `describe` says what is wrong at a row and a column, both from 0.
        """
        status = np.full(len(values), OK, object)
        flat = values.reshape(len(values), -1)
        rows = np.flatnonzero(~np.isfinite(flat).all(axis=1))
        if not len(rows):
            return values, status
        first = describe(int(rows[0]), int(np.isfinite(flat[rows[0]]).argmin()))
        extent = f"{len(rows):,} of the {len(values):,} rows {'lacks' if len(rows) == 1 else 'lack'} a number"
        if not self.options.skip_incomplete:
            raise InputError(f"{first}.\n{extent}. Mend the input, or leave such rows out with --skip-incomplete.")
        self.job.warnings.append(f"{extent}, and went unused. The first: {first}.")
        status[rows] = INCOMPLETE
        return values[status == OK], status
