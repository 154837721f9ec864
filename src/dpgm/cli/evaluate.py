"""dpgm evaluate"""

from dpgm.cli import display, reading
from dpgm.cli.arguments import Fitted, Inputs, Jobs, Json, Quiet, Source

_MEANINGS = {
    "perplexity": "half of each document predicted from the other half; lower is better",
    "coherence": "mean NPMI of each topic's top 10 words, from -1 to 1",
    "diversity": "the share of distinct words among all topics' top 25",
    "quality": "coherence times diversity",
    "weighted_quality": "the same, with topics weighted by their shares",
}


def evaluate(
    fitted: Fitted,
    /,
    *inputs: Inputs,
    json: Json = False,
    quiet: Quiet = False,
    n_jobs: Jobs = None,
    source: Source = None,
) -> None:
    """Score a fitted model on held-out documents or, if none are named, on those it was fitted on."""
    from dpgm.models.loading import load

    narrator, model = display.Narrator(quiet), load(fitted).set_params(n_jobs=n_jobs)
    with narrator.compiling():
        corpus = reading.given_or_stored(fitted, inputs, source, narrator, like=model, n_jobs=n_jobs)
        reference = reading.stored_corpus(fitted) if inputs else corpus
        scores = model.evaluate(corpus, reference=reference)
    counted_in = "given" if reference is None else "fitted"
    if json:
        display.print_json(scores | {"held_out": bool(inputs), "coherence_documents": counted_in})
        return
    for name, value in scores.items():
        print(f"{name:16} {value:9.{1 if name == 'perplexity' else 3}f}  {_MEANINGS[name]}")
    print(f"Words were counted together in the {counted_in} documents.")
    if not inputs:
        print("The model has seen these documents, so this perplexity flatters it. Name held-out ones for a fair one.")
