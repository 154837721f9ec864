"""What a model of rows is given: a table, images or texts."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.sparse import issparse
from sklearn.utils.validation import check_array

from dpgm.errors import InputError
from dpgm.metrics.samples_modes import as_array

_MOST_DENSE_CELLS = 10**9


class Observations(NamedTuple):
    """An array of finite numbers with the names of its columns, if it had any; or a list of strings."""

    kind: str
    values: Any
    names: list[str] | None = None

    def shaped_like(self, model: Any) -> Any:
        """Return the values, if they are of the kind and shape that `model` was fitted on."""
        if (self.kind == "texts") != (model.kind_ == "texts"):
            raise InputError(f"The model was fitted on {'texts' if model.kind_ == 'texts' else 'numbers'}. Give those.")
        if self.kind == "texts":
            return self.values
        values = self.values
        require_width(model, values[0].size)
        given, known = ([size for size in shape if size > 1] for shape in (values.shape[1:], model.input_shape_))
        if min(len(given), len(known)) > 1 and given != known:
            raise InputError(f"The images have shape {values.shape[1:]}, but the model's have {model.input_shape_}.")
        return values


def observe(data: Any, *, takes_texts: bool, least_rows: int = 1, wanted: Sequence[str] = ()) -> Observations:
    """Of a data frame with names, take the `wanted` columns, if there are any."""
    if not isinstance(data, pd.DataFrame | pd.Series):
        data = getattr(data, "texts", None) or data
    if _is_texts(data):
        if not takes_texts:
            raise InputError("This model takes numbers. For texts, use the VAE or a topic model.")
        texts = ["" if pd.isna(text) else str(text) for text in data]
        if len(texts) < least_rows:
            raise InputError(f"The model needs at least {least_rows} texts.")
        return Observations("texts", texts)
    names = column_names(data)
    if names and wanted and names != list(wanted):
        if missing := sorted(set(wanted) - set(names)):
            raise InputError(f"The model was fitted with the column {missing[0]!r}, which these data lack.")
        data = data[names := list(wanted)]
    values = as_numbers(data, least_rows)
    return Observations("images" if values.ndim > 2 else "table", values, names)


def observe_like(data: Any, model: Any) -> Any:
    """Return the values of `data` as a fitted `model` takes them, with named columns in its order."""
    return observe(data, takes_texts=True, wanted=list(getattr(model, "feature_names_in_", ()))).shaped_like(model)


def as_numbers(data: Any, least_rows: int = 1) -> np.ndarray:
    """Return an array of finite numbers with a row for each observation."""
    if issparse(data):
        if data.shape[0] * data.shape[-1] > _MOST_DENSE_CELLS:
            raise InputError("This model holds its data densely, and takes at most a billion cells. Try a topic model.")
        data = data.toarray()
    elif hasattr(data, "detach"):
        data = as_array(data)
    elif np.ma.is_masked(data):
        data = data.astype(float).filled(np.nan)
    elif isinstance(data, pd.DataFrame):
        _check_columns(data)
    values = as_matrix(data, allow_nd=True, ensure_all_finite=False)
    if len(values) < least_rows:
        raise InputError(f"A model cannot be fitted to 1 sample. Give at least {least_rows} rows.")
    if values.dtype.kind not in "biuf" or not values.size:
        raise InputError(f"The data must be numbers, not an array of {values.dtype} with shape {values.shape}.")
    if values.dtype.kind == "f" and not np.isfinite([values.min(), values.max()]).all():
        row, column = np.argwhere(~np.isfinite(values.reshape(len(values), -1)))[0]
        name = repr(data.columns[column]) if hasattr(data, "columns") else column
        raise InputError(
            f"Row {row} (counting from 0) has a missing or infinite value (NaN or inf) in column {name}. "
            "Fill it in, or drop the row."
        )
    return values.view(np.uint8) if values.dtype == bool else values


def as_matrix(data: Any, **how: Any) -> Any:
    """scikit-learn's `check_array`, with messages that do not print the data."""
    if isinstance(data, Mapping) and not issparse(data):
        raise InputError("The data must be an array or a data frame, not a mapping. Give pandas.DataFrame(data).")
    try:
        return check_array(data, **how)
    except ValueError as error:
        if "Expected 2D array" in str(error):
            raise InputError(
                "The data need a row for each observation. Reshape your data with reshape(1, -1) if they are one row, "
                "or reshape(-1, 1) if one column."
            ) from error
        raise InputError(str(error).splitlines()[0]) from error


def column_names(data: Any) -> list[str] | None:
    names = list(getattr(data, "columns", ()))
    return names if names and all(isinstance(name, str) for name in names) else None


def require_width(model: Any, n_columns: int, meaning: str = "") -> None:
    if n_columns != model.n_features_in_:
        raise InputError(
            f"X has {n_columns} features, but {type(model).__name__} is expecting {model.n_features_in_} features "
            f"as input{meaning}."
        )


def _check_columns(frame: pd.DataFrame) -> None:
    for name, column in frame.select_dtypes(exclude=["number", "bool", "boolean"]).items():
        if column.dtype.kind in "mM" or pd.to_numeric(column.dropna().astype(object), errors="coerce").isna().any():
            raise InputError(f"The column {name!r} does not hold numbers. Drop it, or encode it as numbers.")


def _is_texts(data: Any) -> bool:
    is_flat = isinstance(data, list | tuple) or getattr(data, "ndim", None) == 1
    return is_flat and not issparse(data) and any(isinstance(item, str) for item in data[:100])
