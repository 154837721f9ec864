"""dpgm topics"""

from typing import Any

from dpgm.cli import display, periods, reading
from dpgm.cli.arguments import Fitted, Json, Switch
from dpgm.errors import InputError


def topics(
    fitted: Fitted,
    /,
    *,
    words: int = 10,
    topic: str | None = None,
    period: str | None = None,
    changes: Switch = False,
    trace: list[str] | None = None,
    tree: Switch = False,
    json: Json = False,
) -> None:
    """List a fitted model's topics, or follow them through time.

    Parameters
    ----------
    words
        How many words to show for each topic.
    topic
        Show this topic alone, given by its number or name. With a dynamic model: its share and words in each period,
        and what rose and fell.
    period
        Show the shares and words of one period, such as 1990 or 2024-03.
    changes
        List the words that rose and fell most in each topic.
    trace
        Give these words' probabilities in each period, within --topic or else the topic that uses them most.
    tree
        Show which topics are related, as a tree.
    """
    fit = reading.Fit(fitted)
    model = fit.model
    if fit.family in ("latent", "generative"):
        raise fit.refuse("dpgm topics", "It has latents, not topics: try dpgm transform or dpgm report.")
    views = [name for name, value in [("--period", period), ("--changes", changes), ("--trace", trace)] if value]
    if views and fit.family != "dynamic":
        raise fit.refuse(views[0], "For topics over time, fit with --time and without --model.")
    if len(views) > 1:
        raise InputError(f"Give either {views[0]} or {views[1]}.")
    if tree and (views or topic is not None):
        raise InputError(f"Give either --tree or {views[0] if views else '--topic'}.")
    if fit.family == "sequence":
        from dpgm.cli.families.sequence import print_topics

        if tree:
            raise fit.refuse("--tree", "Leave it out.")
        print_topics(model, words, int(topic) if topic and topic.isdecimal() else topic, json)
        return
    number = None if topic is None else model.topic_number(topic)
    if tree:
        _tree(model, json)
    elif trace:
        _trace(model, number, [word.strip() for given in trace for word in given.split(",") if word.strip()], json)
    elif changes:
        _changes(model, model.topic_numbers_.tolist() if number is None else [number], words, json)
    elif number is not None and period is None and fit.family == "dynamic":
        _history(model, number, words, json)
    elif json:
        display.print_json(display.topics_as_json(model, words, topic=number, period=period))
    else:
        display.print_topics(model, words, topic=number, period=period)


def _tree(model: Any, json: bool) -> None:
    from dpgm.analysis.tree import topic_tree

    tree = topic_tree(model)
    if json:
        display.print_json({"branches": tree.table().to_dict("records")})
    else:
        print(*map(display.printable, str(tree).splitlines()), sep="\n")


def _history(model: Any, topic: int, n_words: int, json: bool) -> None:
    rows, changes = periods.history(model, topic, n_words), periods.changes(model, topic, n_words)
    if json:
        display.print_json(_named(model, topic) | {"periods": rows} | changes)
        return
    _print_name(model, topic)
    periods.print_history(model, topic, rows)
    periods.print_changes(changes)


def _changes(model: Any, chosen: Any, n_words: int, json: bool) -> None:
    found = {topic: periods.changes(model, topic, n_words) for topic in chosen}
    if json:
        display.print_json({"topics": [_named(model, topic) | changes for topic, changes in found.items()]})
        return
    for topic, changes in found.items():
        _print_name(model, topic)
        periods.print_changes(changes, indent="  ")


def _trace(model: Any, topic: int | None, words: list[str], json: bool) -> None:
    columns = {word.lower(): column for column, word in enumerate(model.vocabulary_)}
    columns |= {word: column for column, word in enumerate(model.vocabulary_)}
    if unknown := [word for word in words if word not in columns and word.lower() not in columns]:
        raise InputError(f"The model does not know {unknown[0]!r}. To keep a rare word, fit with --keep-words.")
    known = [columns.get(word, columns[word.lower()]) for word in words]
    if topic is None:
        uses = model.topic_shares_ * model.mean_components_[:, known].sum(axis=1)
        topic = int(model.topic_numbers_[uses.argmax()])
    trajectories = model.word_trajectories(topic, dict.fromkeys(model.vocabulary_[known])).to_dict("list")
    if json:
        display.print_json(_named(model, topic) | {"periods": model.period_labels_, "probabilities": trajectories})
        return
    _print_name(model, topic)
    periods.print_trajectories(model, topic, trajectories)


def _named(model: Any, topic: int) -> dict[str, Any]:
    return {"topic": topic, "name": model.topic_names_[model.topic_index(topic)]}


def _print_name(model: Any, topic: int) -> None:
    print(display.printable(f"Topic {topic}: {model.topic_names_[model.topic_index(topic)]}"))
