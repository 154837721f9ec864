"""dpgm sample"""

import math
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from dpgm.cli import display, reading
from dpgm.cli.arguments import Fitted, Jobs, Json, Overwrite, Switch
from dpgm.errors import InputError

_PICTURE = Path("samples.png")
_COUNTS = {"images": 64, "table": 100, "texts": 10}
_MOST_IN_A_PICTURE = 10_000


def sample(
    fitted: Fitted,
    /,
    *,
    out: Path | None = None,
    count: Annotated[int | None, Parameter(name=["--count", "-n"])] = None,
    seed: int = 0,
    mean: Switch = False,
    overwrite: Overwrite = False,
    json: Json = False,
    n_jobs: Jobs = None,
) -> None:
    """Draw new images, rows or texts from a VAE or EF-PCA.

    Parameters
    ----------
    out
        The file to write: .png or .npy for images; .csv, .tsv or .npy for rows; .txt, .csv or .tsv for texts.
        Without it, images go to samples.png, and rows and texts are printed.
    count
        How many to draw. By default 64 images, 100 rows or 10 texts.
    seed
        Another seed gives other samples.
    mean
        Draw only the latents, and give the mean or most probable row for each. Images are then smooth.
    """
    from dpgm import results
    from dpgm.data.sources import limits
    from dpgm.results import samples

    fit = reading.Fit(fitted, n_jobs)
    model = fit.model
    if fit.family != "latent":
        raise fit.refuse("dpgm sample", "To see its topics, try dpgm topics.")
    if not hasattr(model, "sample"):
        raise fit.refuse("dpgm sample", "That has no prior to draw from: fit --model vae or --model efpca.")
    out = out or (_PICTURE if model.kind_ == "images" else None)
    count = _COUNTS[model.kind_] if count is None else count
    if not 0 <= seed < 2**63:
        raise InputError(f"--seed must be a whole number from 0 to 2^63, not {seed}.")
    limits.check_numbers(count * math.prod(model.input_shape_), "These samples", "Lower --count.")
    if out is not None:
        results.check_suffix(out, *samples.SUFFIXES[model.kind_])
        results.check_file(out, overwrite=overwrite, inputs=[fit.file])
        if out.suffix.lower() == ".png" and count > _MOST_IN_A_PICTURE:
            raise InputError(f"A picture takes at most {_MOST_IN_A_PICTURE:,} images. Give --out a .npy file.")
    drawn = model.sample(count, random_state=seed, mean=mean)
    if out is not None:
        samples.write_samples(model, drawn, out)
        if json:
            display.print_json({"out": str(out), "samples": count})
        else:
            print(f"Wrote {out}, with {display.counted(count, 'sample')}.")
    elif json:
        display.print_json(samples.sample_table(model, drawn).to_dict("records"))
    elif model.kind_ == "texts":
        print(*map(display.printable, drawn), sep="\n")
    else:
        print(results.as_csv(samples.sample_table(model, drawn).rename(columns=display.printable)), end="")
