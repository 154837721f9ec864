"""The results of a model that is fitted for its samples. Its rows' latents are found only on request."""

from dpgm.results.families import DATA_FILE, Contents, Description
from dpgm.results.families.latent import as_dataset

CONTENTS = Contents(DATA_FILE, {}, as_dataset, lambda model, data: Description({}, {}))
