"""The results of a latent-variable model."""

from typing import Any

import numpy as np
import pandas as pd

from dpgm.data.account import OK
from dpgm.data.dataset import Dataset
from dpgm.models.observations import observe
from dpgm.results.families import DATA_FILE, Contents, Description
from dpgm.results.tables import latent_table


def as_dataset(model: Any, data: Any) -> Dataset:
    if isinstance(data, Dataset):
        return data
    found = observe(data, takes_texts=True)
    values = pd.DataFrame(found.values, columns=found.names) if found.names else found.values
    rows = pd.RangeIndex(len(values))
    return Dataset(
        found.kind, values, [str(row + 1) for row in rows], np.full(len(rows), OK, object), pd.DataFrame(index=rows)
    )


def _describe(model: Any, data: Dataset) -> Description:
    latents = np.asarray(model.transform(data.values))
    return Description({"latents": latent_table(data, latents)}, {"latents": latents})


CONTENTS = Contents(DATA_FILE, {"latents": ("id", "status", "latent_0")}, as_dataset, _describe, records="latents")
