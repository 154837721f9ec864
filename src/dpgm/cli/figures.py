"""dpgm figures"""

from pathlib import Path

from dpgm.cli import display, reading
from dpgm.cli.arguments import Fitted, Json, Overwrite, Quiet
from dpgm.cli.naming import Topics, flattened
from dpgm.errors import InputError


def figures(
    fitted: Fitted,
    /,
    *,
    out: Path | None = None,
    topic: Topics = None,
    only: list[str] | None = None,
    format: list[str] | None = None,
    words: int = 10,
    width: float = 6.5,
    dpi: int = 300,
    overwrite: Overwrite = False,
    json: Json = False,
    quiet: Quiet = False,
) -> None:
    """Draw figures for a paper: the topics' words, shares, timelines and tree, and any effects, sweep and stability.

    Parameters
    ----------
    out
        The folder for them. By default, `figures` beside the model.
    topic
        The topics to draw, as in --topic 3 7 12. By default, all.
    only
        Some of: words, shares, timeline, tree, effects, sweep, stability.
    format
        Some of: svg, png, pdf. By default, svg and png.
    words
        How many words to show for each topic.
    width
        The width in inches at which they will be printed.
    dpi
        The dots an inch of a PNG.
    """
    from dpgm import results
    from dpgm.report import figures as drawing

    narrator, fit = display.Narrator(quiet), reading.Fit(fitted)
    fit.require_topics("dpgm figures")
    folder, formats = out or fit.file.with_name("figures"), _split(format) or drawing.FORMATS[:2]
    findings = results.stored_findings(fit.folder, fit.model, fit.stored()) if fit.folder else []
    topics = flattened(topic)
    with narrator.passing_on_warnings():
        drawn = drawing.figures(fit.model, findings, topics=topics, only=_split(only), n_words=words, width=width)
        if not drawn:
            raise InputError(
                f"{fitted} has nothing to draw for --only {','.join(only or ())}. A timeline needs a fit with --time; "
                "effects, sweep and stability need their commands to be run first."
            )
        for path in drawing.paths_of(drawn, folder, formats):
            results.check_file(path, overwrite=overwrite, inputs=[fit.file])
        narrator.say(f"Drawing {display.counted(len(drawn), 'figure')}.")
        paths = drawing.save_figures(drawn, folder, formats, dpi=dpi)
    if json:
        display.print_json({"files": list(map(str, paths))})
    else:
        print(*(display.printable(str(path)) for path in paths), sep="\n")


def _split(values: list[str] | None) -> list[str] | None:
    return values and [part.strip() for value in values for part in value.split(",")]
