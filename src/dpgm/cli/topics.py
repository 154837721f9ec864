"""dpgm topics"""

from dpgm.cli import display
from dpgm.cli.arguments import Fitted, Json


def topics(fitted: Fitted, /, *, words: int = 10, json: Json = False) -> None:
    """List a fitted model's topics.

    Parameters
    ----------
    words
        How many words to show for each topic.
    """
    from dpgm.models.loading import load

    model = load(fitted)
    if json:
        display.print_json(display.topics_as_json(model, words))
    else:
        display.print_topics(model, words)
