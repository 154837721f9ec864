"""The short account of what was read, and the status of each row."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from dpgm import errors
from dpgm.data import lazy
from dpgm.data.text.counting import Counted

if TYPE_CHECKING:
    from dpgm.data.corpus import Corpus

OK, UNDATED, EMPTY, UNKNOWN = "ok", "undated", "empty", "only unknown words"


@dataclass
class Account:
    """Labelled facts about a corpus, and plain sentences on what may be wrong with it."""

    facts: dict[str, str] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> Self:
        return cls({label: str(fact) for label, fact in stored["facts"].items()}, list(map(str, stored["warnings"])))

    def lines(self) -> list[tuple[str, str]]:
        return list(self.facts.items())

    def __or__(self, other: "Account") -> "Account":
        return Account(self.facts | other.facts, self.warnings + other.warnings)

    def __str__(self) -> str:
        lines = [f"{label}: {value}" for label, value in self.lines()]
        return "\n".join(lines + [f"Warning: {warning}" for warning in self.warnings])


def all_ok(n_rows: int) -> np.ndarray:
    """`np.full` would make a string for each row."""
    return np.array([OK], object).repeat(n_rows)


def statuses(texts: Sequence[str], counted: Counted) -> np.ndarray:
    """Say for each text why it has no counts, or that it is fine."""
    status, rows = all_ok(len(texts)), np.flatnonzero(np.diff(counted.counts.indptr) == 0)
    for row, text in zip(rows.tolist(), lazy.taken(texts, rows), strict=True):
        if not text.strip():
            status[row] = EMPTY
        elif counted.tally.is_reprint[row]:
            status[row] = "reprint"
        elif counted.tally.n_terms[row]:
            status[row] = UNKNOWN if counted.min_df is None else "only rare or common words"
        elif counted.tally.n_words[row]:
            status[row] = "only stop words"
        else:
            is_blanked = counted.tokenizer.without_boilerplate(text) != text
            status[row] = "only boilerplate" if is_blanked else "no words"
    return status


def of_counting(texts: Sequence[str], counted: Counted) -> Account:
    """Tell what only the step from texts to counts knows: the languages, and how much was thrown away."""
    tokenizer, account = counted.tokenizer, Account()
    names = [language.name for language in tokenizer.languages]
    told = counted.tally.languages[counted.tally.languages >= 0]
    if len(names) > 1 and len(told):
        shares = np.bincount(told, minlength=len(names)) / len(told)
        names = [f"{names[index]} ({_percent(shares[index])})" for index in np.argsort(-shares, kind="stable")]
    account.facts["Languages"] = ", ".join(names) or "not recognised"
    is_first = ~counted.tally.is_reprint
    n_words, n_terms = counted.tally.n_words[is_first].sum(), counted.tally.n_terms[is_first].sum()
    n_kept = counted.counts.data.sum()
    if counted.min_df is None:
        return account | of_matching(n_kept, n_terms)

    if not (names or tokenizer.stop_words or tokenizer.keep_stop_words):
        account.warnings.append(
            "No language was recognised, so no stop words were dropped. Name one with --language, "
            "or give your own list with --stop-words."
        )
    if n_words:
        account.facts["Words dropped"] = (
            f"{_percent(1 - n_terms / n_words)} as stop words, {_percent((n_terms - n_kept) / n_words)} by frequency"
            + (f" (a word needs {counted.min_df:,} documents)" if counted.min_df > 1 else "")
        )
    if tokenizer.phrases:
        account.facts["Phrases"] = f"{len(set(tokenizer.phrases.values()).intersection(counted.vocabulary)):,}"
    if tokenizer.boilerplate:
        account.facts["Boilerplate"] = f"{errors.counted(len(tokenizer.boilerplate), 'recurring sentence')} skipped"
    if n_kept < n_terms / 2:
        account.warnings.append(
            f"Most of the text was thrown away: {_percent(1 - n_kept / n_terms)} of the words, stop words apart, "
            "are outside the frequency limits. Check --min-df, --max-df and --max-words."
        )
    # Prose has a word in every 6 or 7 characters, and seldom less than a third of them are content words.
    elif n_terms < n_words / 8 or 25 * counted.tally.n_words.sum() < lazy.lengths(texts).sum():
        account.warnings.append(
            "Most of the text was thrown away: it is numbers, links, symbols, boilerplate or stop words. "
            "Check that --text names the right column."
        )
    return account


def of_matching(n_known: float, n_terms: float) -> Account:
    """Tell how much of a corpus a fitted model has words for."""
    share = 1 - n_known / n_terms if n_terms else 0.0
    warning = f"The model does not know {_percent(share)} of the words. Are the documents like those it was fitted on?"
    return Account({"Unknown words": _percent(share)}, [warning] if share > 0.5 else [])


def of_corpus(corpus: "Corpus") -> Account:
    """Put what can be seen in the corpus as it stands around the notes taken while it was read."""
    status = Counter(corpus.status[corpus.record_rows()].tolist())
    n_records = status.total()
    facts = {"Records": f"{n_records:,}"}
    if corpus.parents is not None:
        facts["Passages"] = f"{len(corpus):,}"
    n_tokens, n_duplicates = corpus._totals
    notes = corpus.notes | corpus.counting_notes
    facts |= notes.facts
    facts["Vocabulary"] = f"{errors.counted(len(corpus.vocabulary), 'word')}, used {n_tokens:,.0f} times"
    reasons = {reason: count for reason, count in status.most_common() if reason not in (OK, UNDATED)}
    n_empty = sum(reasons.values())
    listed = ", ".join(f"{count:,} {reason}" for reason, count in reasons.items())
    facts["Left empty"] = f"{n_empty:,} ({listed})" if reasons else "0"
    if status[UNDATED]:
        facts["Undated"] = f"{status[UNDATED]:,}"
    warnings = notes.warnings
    if corpus.texts is not None:
        facts["Exact duplicates"] = f"{n_duplicates:,}"
    if n_empty - status["reprint"] > n_records / 2:
        warnings.append(f"Most of the records ({n_empty:,} of {n_records:,}) have no words to count: {listed}.")
    return Account(facts, warnings)


def _percent(share: float) -> str:
    return f"{share:.1%}" if 0 < share < 0.01 or 0.99 < share < 1 else f"{share:.0%}"
