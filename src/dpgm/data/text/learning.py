"""Settles a tokenizer and a vocabulary, from the user's options and from the corpus itself."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy.sparse import vstack

from dpgm.data.lazy import to_arrow
from dpgm.data.text import languages, repeats, words
from dpgm.data.text.lexicon import Lexicon
from dpgm.data.text.options import TextOptions, entries, variant_pairs
from dpgm.data.text.scan import BLOCKS_AT_ONCE, Block, Chunks
from dpgm.data.text.tally import Tally
from dpgm.data.text.tokenizer import Tokenizer
from dpgm.errors import InputError
from dpgm.parallel import slices

_AS_CAPITALS = str.maketrans(dict(zip("άέήίόύώΐΰß", [*"αεηιουωϊϋ", "ss"], strict=True)))
_AS_PERSIAN = str.maketrans("\u064a\u0643", "\u06cc\u06a9")  # Persian is often typed with the Arabic yeh and kaf.


def start(texts: Sequence[str], options: TextOptions) -> Tokenizer:
    """Return the part of the tokenizer that is needed before any word is read."""
    stop_words, keep_words = entries(options.stop_words, "--stop-words"), entries(options.keep_words, "--keep-words")
    pairs = variant_pairs(options.variants)
    # A standard form, a stop word or a kept word that is a phrase stands for itself.
    pairs = [(entry, entry) for entry in [*stop_words, *keep_words, *(standard for _, standard in pairs)]] + pairs
    spared = frozenset() if options.token_pattern else frozenset().union(*(words.scraps(entry) for entry, _ in pairs))
    blank = Tokenizer(token_pattern=options.token_pattern, spared=spared)

    def cut(entry: str) -> list[str]:
        """Cut what the user typed as the texts are cut, so that "L'État" finds "état"."""
        return [term for _, _, term in blank.spans(entry)]

    def term(entry: str) -> str:
        return run[0] if len(run := cut(entry)) == 1 else words.lower(entry)

    runs = [(cut(entry), term(standard)) for entry, standard in pairs]
    variants = {run[0]: standard for run, standard in runs if len(run) == 1 and run[0] != standard}
    kept = frozenset(map(term, keep_words))
    return replace(
        blank,
        languages=tuple(dict.fromkeys(map(languages.named, _language_names(options)))),
        keep_stop_words=options.keep_stop_words,
        stop_words=frozenset(map(term, stop_words)) | (spared - kept - set(variants.values())),
        keep_words=kept,
        variants=variants,
        phrases={" ".join(variants.get(word, word) for word in run): name for run, name in runs if len(run) > 1},
        boilerplate=repeats.find_boilerplate(texts) if options.drop_boilerplate else frozenset(),
        paragraphs=options.paragraphs,
    )


def _language_names(options: TextOptions) -> list[str]:
    return [name for name in entries(options.language, "--language") if name.lower() != "auto"]


def mends(chunks: Chunks) -> dict[str, bool]:
    """Decide each broken word by how the corpus spells it elsewhere: "international", but "well-known"."""
    found = chunks.in_pieces(lambda part: part.filter(pc.match_substring_regex(part, r"[\x01\x02]")), chunks.distinct)
    broken = [chunk for part in found for chunk in part.to_pylist()]
    halves = sorted({(match[1], match[3]) for chunk in broken for match in words.BROKEN.finditer(chunk)})
    if not halves:
        return {}
    hyphenated = [words.lower(f"{head}-{tail}") for head, tail in halves]
    uses = _uses(hyphenated + [word.replace("-", "") for word in hyphenated], chunks)
    rivals = {word: (uses[word.replace("-", "")], uses[word]) for word in hyphenated}
    return {word: whole >= apart for word, (whole, apart) in rivals.items() if whole or apart}


def _uses(spellings: Sequence[str], chunks: Chunks, *, in_capitals: bool = True) -> Counter[str]:
    """Count the chunks that are one of the lower-case `spellings` in any case, or in any but all capitals."""
    wanted = to_arrow(spellings)

    def look_up(part: pa.Array) -> np.ndarray:
        places = pc.index_in(pc.utf8_lower(part), wanted).fill_null(-1)
        return np.asarray(places if in_capitals else pc.if_else(pc.utf8_is_upper(part), -1, places))

    def count(block: Block) -> np.ndarray:
        own = places[block.chunks]
        return own[block.ids[(own >= 0).take(block.ids)]]

    places = np.concatenate(chunks.in_pieces(look_up, chunks.trimmed))
    totals = np.zeros(len(spellings), int)
    for wave in slices(len(chunks.blocks), BLOCKS_AT_ONCE):
        totals += np.bincount(np.concatenate(chunks.workers.map(count, chunks.blocks[wave])), minlength=len(totals))
    return Counter({word: total for word, total in zip(spellings, totals.tolist(), strict=True) if total})


def acronyms(tokenizer: Tokenizer, chunks: Chunks) -> dict[str, str]:
    """Return the acronyms without those that the corpus mostly has beside other capitals, as in "I LOVED IT"."""
    kinds = pc.index_in(chunks.trimmed, to_arrow(list(words.ACRONYMS))).fill_null(-1).to_numpy()
    ids = np.concatenate([block.chunks[block.ids] for block in chunks.sample])
    places = np.flatnonzero(kinds[ids] >= 0)
    neighbours = (chunks.trimmed.take(ids.take(places + step, mode="clip")) for step in (-1, 1))
    is_capital = [pc.and_(pc.utf8_is_upper(side), pc.greater(pc.utf8_length(side), 1)) for side in neighbours]
    is_shouted = pc.or_(*is_capital).to_numpy(zero_copy_only=False)
    votes = np.bincount(kinds[ids[places]], is_shouted - 0.5, len(words.ACRONYMS))
    asked_for = {*tokenizer.keep_words, *tokenizer.variants}
    judged = zip(words.ACRONYMS.items(), votes, strict=True)
    return {typed: term for (typed, term), vote in judged if vote <= 0 or term in asked_for}


def with_languages(tokenizer: Tokenizer, chunks: Chunks, lexicon: Lexicon) -> Tokenizer:
    """Detect the languages from evenly spread documents, unless the user named them."""
    if tokenizer.languages:
        return tokenizer
    sample = chunks.workers.map(lambda block: lexicon.expand(block).counts(len(lexicon.words)), chunks.sample)
    counts = vstack(sample, format="csr")
    used = np.flatnonzero(counts.sum(axis=0)).tolist()
    spelled = tokenizer.spell([words.unvowelled(lexicon.words[word]) for word in used], "")
    return replace(tokenizer, languages=languages.detect(counts[:, used], spelled))


def with_spellings(tokenizer: Tokenizer, chunks: Chunks, folded: Sequence[str]) -> Tokenizer:
    """Add as variants the spellings that the corpus's languages have for one and the same word."""
    codes = {language.code for language in tokenizer.languages}
    if tokenizer.token_pattern or not codes & {"ar", "de", "el", "fa"}:
        return tokenizer
    spellings = sorted(set(tokenizer.spell(folded, "")))
    variants = _from_capitals(spellings, chunks) if codes & {"de", "el"} else {}
    if "ar" in codes and not tokenizer.keep_stop_words:  # Content words keep their vowel marks.
        stop_words = languages.known()["ar"].stop_words
        variants |= {
            word: bare for word in spellings if (bare := words.unvowelled(word)) != word and bare in stop_words
        }
    if "fa" in codes and "ar" not in codes:
        variants |= {word: own for word in spellings if (own := word.translate(_AS_PERSIAN)) != word}
    return replace(tokenizer, variants=variants | dict(tokenizer.variants))


def _from_capitals(spellings: Sequence[str], chunks: Chunks) -> dict[str, str]:
    """Give back to words in capitals what capitals lose: ΟΔΟΣ counts as οδός and STRASSE as straße, if those occur."""
    full = {bare: word for word in spellings if (bare := word.translate(_AS_CAPITALS)) != word}
    # "Masse" is not "Maße": a bare spelling that is also typed in small letters is a word of its own.
    candidates = sorted(full.keys() & spellings)
    own = _uses(candidates, chunks, in_capitals=False)
    return {bare: full[bare] for bare in candidates if not own[bare]}


def with_lemmas(tokenizer: Tokenizer, chunks: Chunks, folded: Sequence[str]) -> Tokenizer:
    """Write out the lemma of every word in the corpus, so that later counting needs no library."""
    try:
        from simplemma import lemmatize
    except ImportError as error:
        raise InputError("--lemmas needs the extra [lemmas]. Install it with: pip install simplemma") from error
    typed = set(chunks.trimmed.to_pylist())

    def as_typed(form: str) -> str:
        """A German noun is in the dictionary under its capital."""
        return form.capitalize() if form not in typed and form.capitalize() in typed else form

    lemmas = {}
    for language in tokenizer.languages:
        forms = set(tokenizer.spell(folded, language.code)) - language.stop_words - tokenizer.stop_words - {""}
        code = {"no": "nb", "hr": "hbs"}.get(language.code, language.code)
        try:
            table = {
                form: words.lower(lemmatize(as_typed(form), code)) for form in sorted(forms - tokenizer.keep_words)
            }
        except ValueError:  # The library has no dictionary for this language.
            continue
        lemmas[language.code] = {form: lemma for form, lemma in table.items() if lemma != form}
    if not lemmas:
        found = ", ".join(language.name for language in tokenizer.languages) or "an unrecognised language"
        raise InputError(f"There are no lemmas for texts in {found}. Leave out --lemmas, or set --language.")
    # Phrases are matched after lemmas, so the user's own must be found in that form too.
    respelled = {
        " ".join(table.get(word, word) for word in phrase.split(" ")): term
        for table in lemmas.values()
        for phrase, term in tokenizer.phrases.items()
    }
    return replace(tokenizer, lemmas=lemmas, phrases=respelled | dict(tokenizer.phrases))


def stray_stop_words(tally: Tally, tokenizer: Tokenizer) -> set[str]:
    """Return the stop words that are left almost only in documents too short to tell their language.

    Another language's content word, such as "war", would also be left in that language's documents.
    """
    is_untold = tally.languages < 0
    if tokenizer.keep_stop_words or not is_untold.any():
        return set()
    untold, told = tally.totals(is_untold), tally.totals(~is_untold)
    strays = {tally.names[term] for term in np.flatnonzero(untold >= np.maximum(5, 10 * told)).tolist()}
    return strays & set().union(*(language.stop_words for language in tokenizer.languages)) - tokenizer.keep_words


def pruned(tokenizer: Tokenizer, vocabulary: Sequence[str]) -> Tokenizer:
    """Forget the lemmas that make no difference to the counts of `vocabulary`."""
    if not tokenizer.lemmas:
        return tokenizer
    used = {*vocabulary, *tokenizer.stop_words, *" ".join(tokenizer.phrases).split(" ")}
    used = used.union(*(language.stop_words for language in tokenizer.languages))
    lemmas = {
        code: {form: lemma for form, lemma in table.items() if lemma in used or form in used}
        for code, table in tokenizer.lemmas.items()
    }
    return replace(tokenizer, lemmas=lemmas)


def vocabulary(tally: Tally, tokenizer: Tokenizer, options: TextOptions) -> tuple[list[str], int]:
    """Return the terms within the frequency limits, in alphabetical order, and the lower limit that was used."""
    n_documents = sum(int(np.count_nonzero(np.diff(block.indptr))) for block in tally.blocks)
    names, totals, frequencies = tally.names, tally.totals(), tally.frequencies()
    if options.min_df is None:
        min_total, min_df = lower_limits(totals, frequencies, n_documents)
    else:
        min_total, min_df = 1, math.ceil(options.min_df * (n_documents if options.min_df < 1 else 1))
    max_df = options.max_df * (n_documents if options.max_df <= 1 else 1)
    within = np.flatnonzero((totals >= min_total) & (frequencies >= min_df) & (frequencies <= max_df)).tolist()
    if len(within) > options.max_words:
        ranked = sorted(within, key=lambda term: (-frequencies[term], -totals[term], names[term]))
        within = ranked[: int(options.max_words)]
    if tokenizer.keep_words:
        within += [term for term, name in enumerate(names) if name in tokenizer.keep_words and totals[term]]
    return sorted({names[term] for term in within}), min_df


def lower_limits(totals: np.ndarray, frequencies: np.ndarray, n_documents: int) -> tuple[int, int]:
    """Return the fewest uses and documents that a term needs: more in a larger corpus, but never half the text."""
    n_tokens = totals.sum()
    if n_tokens >= 500:
        for least in range(max(2, round(n_tokens**0.5 / 150)), 1, -1):
            # Among a few long documents, a word that belongs to just one of them still matters.
            min_df = 1 if n_documents < 20 else min(least, max(2, n_documents // 100))
            if totals[(totals >= least) & (frequencies >= min_df)].sum() >= n_tokens / 2:
                return least, min_df
    return 1, 1
