"""The refits around `dpgm fit`: before it for --topics auto and --consensus, and after it to check the topics."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any

from cyclopts import Group, Parameter

from dpgm.cli.display import SECONDS_BETWEEN_LINES, Narrator, counted
from dpgm.errors import InputError

if TYPE_CHECKING:
    from dpgm.analysis.stability import Stability
    from dpgm.data.corpus import Corpus
    from dpgm.models.topics.choosing import Trial

_MOST_NAMED = 20


@dataclass(frozen=True, kw_only=True)
class RefitOptions:
    """
    Parameters
    ----------
    refits
        How many refits on halves of the documents check which topics are stable: an even number, or 0. By default
        up to 6, as far as they are quick.
    consensus
        Start from the topics on which 32 other fits agree. They depend less on the seed and on the sample of
        documents, and take about 20 times as long.
    """

    refits: int | None = None
    consensus: Annotated[bool, Parameter(negative=())] = False


Refits = Annotated[RefitOptions | None, Parameter(name="*", group=Group("Refits", sort_key=1.5))]


class Refitting:
    """Gathers the `findings` that go with one fit of a topic model."""

    def __init__(self, model: Any, asked: RefitOptions | None) -> None:
        from dpgm.analysis.consensus import require_em
        from dpgm.models.topics.refits import require_pairs

        self._model, self._asked = model, asked or RefitOptions()
        self.findings: list[Any] = []
        self._stability: Stability | None = None
        if self._asked.refits:
            require_pairs(self._asked.refits)
        if self._asked.consensus:
            require_em(model)

    @contextmanager
    def prepared(self, corpus: Corpus, narrator: Narrator) -> Iterator[None]:
        """Within this, the model has its number of topics and its start."""
        from dpgm import team
        from dpgm.analysis.consensus import agreed_start

        model, asked, start = self._model, self._model.n_components, None
        if team.current().size > 1:
            self._check_team(corpus)
        try:
            if asked == "auto":
                model.n_components = self._choose(corpus, narrator)
            if self._asked.consensus:
                start = agreed_start(model, corpus, progress=counter("Fit for the consensus", narrator))
            with nullcontext() if start is None else model.starting_at(start):
                yield
        finally:
            model.n_components = asked

    def check(self, corpus: Corpus, narrator: Narrator) -> None:
        """Refit the fitted model as often as was asked, or as is quick. A failure here must not lose the fit."""
        from dpgm.analysis.stability import measure
        from dpgm.analysis.stability_plan import Plan, quick_plan

        model, n_refits = self._model, self._asked.refits
        if n_refits == 0 or not (plan := Plan(n_refits) if n_refits else quick_plan(model, corpus)):
            return
        narrator.say(f"Checking the topics by {counted(plan.n_refits, 'refit')}")
        try:
            self._stability = measure(model, corpus, plan, model.random_state or 0)
        except InputError as error:
            narrator.warn(f"The topics were not checked. {' '.join(str(error).splitlines())}")
        else:
            self.findings.append(self._stability)

    def summary(self) -> dict[str, Any]:
        """What --json adds."""
        return {finding.KIND: finding.as_json() for finding in self.findings}

    def print_summary(self, folder: Any) -> None:
        if found := self._stability:
            told = [found.summary]
            for kind in ("shaky", "unstable"):
                if 0 < len(numbers := found.numbers[[verdict == kind for verdict in found.verdicts]]) <= _MOST_NAMED:
                    told.append(f"{kind.capitalize()}: {', '.join(map(str, numbers))}.")
            print(*told)
        if self._asked.refits is None and self._model.n_components_ > 1:
            print(f"{'For a closer check' if found else 'To see which topics are stable'}: dpgm stability {folder}")

    def _check_team(self, corpus: Corpus) -> None:
        """The processes share the trial fits too, and would wait for each other for ever if those differed."""
        from dpgm.models.identity import describe
        from dpgm.training.checkpoints import require_same_fit

        model, consensus = self._model, self._asked.consensus
        require_same_fit(describe(model, None, None) | {"consensus": str(consensus)})
        if model.n_components == "auto" or consensus:
            require_same_fit(describe(model, corpus, None))

    def _choose(self, corpus: Corpus, narrator: Narrator) -> int:
        from dpgm.analysis.sweep import Sweep
        from dpgm.models.topics import choosing, seeding

        model = self._model
        trials = choosing.searched(model, corpus, trial_reporter(narrator))
        number = choosing.chosen(trials, corpus)
        if trials:
            self.findings.append(found := Sweep.of(trials))
            narrator.say(f"  {found.advice}")
        if model.get_params().get("seed_words") is not None:
            number = max(number, len(seeding.find_seeds(model.seed_words, corpus)) + 1)
        narrator.say(f"Fitting {counted(number, 'topic')}:")
        return number


def counter(label: str, narrator: Narrator) -> Callable[[int, int], None]:
    """Return what says how far a count has come: at its start, and then now and again."""
    next_line = 0.0

    def tell(done: int, total: int) -> None:
        nonlocal next_line
        if time.monotonic() >= next_line:
            narrator.say(f"  {label} {done} of {total}")
            next_line = time.monotonic() + SECONDS_BETWEEN_LINES

    return tell


def trial_reporter(narrator: Narrator) -> Callable[[Trial], None]:
    return lambda trial: narrator.say(
        f"  {trial.n_topics} topics: perplexity {trial.perplexity:,.0f}, stability {trial.stability.mean():.2f}"
    )
