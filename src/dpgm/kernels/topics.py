"""The E-step and M-step of a topic model.

Every matrix is laid out by `lanes.zeros`, with a column for each topic and zeros in the spare columns.
A vector over topics is a matrix of one row. docs/method/topics.md gives the equations.
"""

import numpy as np

from dpgm.kernels.compiling import kernel
from dpgm.kernels.lanes import WIDTH, fill, load, prefetch, store, total

# An extrapolated count keeps at least this share of its plain update, and so stays positive.
_LEAST_KEPT = 0.3
SCRATCH_ROWS = 4
_LOOK_AHEAD = 4
_ONE = np.float32(1)
_TINY = np.float32(1e-30)


@kernel
def expect(
    indptr: np.ndarray,
    indices: np.ndarray,
    counts: np.ndarray,
    weights: np.ndarray,
    floors: np.ndarray,
    scales: np.ndarray,
    prior: np.ndarray,
    background: int,
    odds: np.float32,
    document_counts: np.ndarray,
    word_counts: np.ndarray,
    likelihoods: np.ndarray,
    scratch: np.ndarray,
    left_out: np.float32,
    momentum: np.float32,
    damp_bursts: bool,
    max_passes: int,
    tolerance: np.float32,
) -> None:
    """Share each count of some documents among the topics, as if its own token had not been seen.

    A topic gives a word the probability `weights * scales`, and `floors` is the part of `weights` that is prior.
    `prior` has one row for all documents, or a row for each.
    Unless `odds` is 0, the column `background` has no `prior`, and those odds against the topics in every document.
    `document_counts` is updated in place, up to `max_passes` times, until less than `tolerance` of a document
    moves. If `word_counts` has rows, the shares are added to it, and `likelihoods`, with a place for each count,
    gets the probability of its word given the other tokens.
    """
    width, is_learning, zero = weights.shape[1], len(word_counts) > 0, fill(0)
    old, current, scaled, shares = 0, 1, 2, 3
    for document in range(len(indptr) - 1):
        first, last = indptr[document], indptr[document + 1]
        own_prior = document if len(prior) > 1 else 0
        for _ in range(max_passes):
            for k in range(0, width, WIDTH):
                store(scratch, old, k, load(document_counts, document, k))
                store(scratch, current, k, load(document_counts, document, k) + load(prior, own_prior, k))
                store(document_counts, document, k, zero)
            if odds:
                scratch[current, background] = 0
            in_topics = zero
            for k in range(0, width, WIDTH):
                in_topics = in_topics + load(scratch, current, k)
                store(scratch, scaled, k, load(scratch, current, k) * load(scales, 0, k))
            background_scale = odds * scales[0, background]
            scaled_background = background_scale * total(in_topics)

            # A token's plain responsibilities stand for what it added to the counts in the last pass. Finding their
            # normalisers in a loop of their own lets the processor work on many counts at once.
            length = np.float32(0)
            for entry in range(first, last):
                word, joint = indices[entry], zero
                for k in range(0, width, WIDTH):
                    joint = joint + load(scratch, scaled, k) * load(weights, word, k)
                plain = total(joint) + scaled_background * weights[word, background] + _TINY
                likelihoods[entry - indptr[0]] = min(counts[entry], _ONE) / plain
                length += counts[entry]

            to_background = np.float32(0)
            for entry in range(first, last):
                word, count, token = indices[entry], counts[entry], likelihoods[entry - indptr[0]]
                in_document, in_word = token * left_out, token * min(left_out, _ONE) * is_learning
                if damp_bursts and count > 1:
                    # The word's repeats in this document are no evidence of its topics either.
                    in_word *= np.sqrt(count)
                joint, rest = zero, zero
                coming = indices[min(entry + _LOOK_AHEAD, last - 1)]
                for k in range(0, width, WIDTH):
                    prefetch(floors, coming, k)
                    prefetch(word_counts if is_learning else weights, coming, k)
                    weight = load(weights, word, k)
                    own = load(scratch, scaled, k) * weight
                    topic = max(load(scratch, current, k) - fill(in_document) * own, load(prior, own_prior, k))
                    share = topic * load(scales, 0, k) * max(weight - fill(in_word) * own, load(floors, word, k))
                    store(scratch, shares, k, share)
                    joint, rest = joint + share, rest + topic
                common = max(weights[word, background] * (_ONE - in_word * scaled_background), floors[word, background])
                common *= background_scale * total(rest)
                evidence = total(joint) + common + _TINY

                to_document = count / evidence
                to_background += to_document * common
                for k in range(0, width, WIDTH):
                    added = fill(to_document) * load(scratch, shares, k)
                    store(document_counts, document, k, load(document_counts, document, k) + added)
                if is_learning:
                    likelihoods[entry - indptr[0]] = likelihood = evidence / (total(rest) * (_ONE + odds))
                    if damp_bursts and count > 1:
                        count = min(count, np.sqrt(count * (_ONE + length * likelihood)))
                    to_word = count / evidence
                    for k in range(0, width, WIDTH):
                        added = fill(to_word) * load(scratch, shares, k)
                        store(word_counts, word, k, load(word_counts, word, k) + added)
                    word_counts[word, background] += to_word * common
            document_counts[document, background] += to_background

            moved = zero
            for k in range(0, width, WIDTH):
                new = load(document_counts, document, k)
                step = new - load(scratch, old, k)
                moved = moved + max(step, zero)
                store(document_counts, document, k, max(new + fill(momentum) * step, fill(_LEAST_KEPT) * new))
            if total(moved) <= tolerance * length:
                break


@kernel
def gather(parts: np.ndarray, word_counts: np.ndarray, start: int, stop: int, momentum: np.float32) -> float:
    """Replace some words' counts by the sum of their `parts`, extrapolated, and clear the parts.

    `parts` is several matrices like `word_counts`, one under another. Returns the number of tokens that moved.
    """
    moved, zero = 0.0, fill(0)
    for word in range(start, stop):
        distance = zero
        for k in range(0, word_counts.shape[1], WIDTH):
            new = zero
            for row in range(word, len(parts), len(word_counts)):
                new = new + load(parts, row, k)
                store(parts, row, k, zero)
            step = new - load(word_counts, word, k)
            distance = distance + max(step, zero - step)
            store(word_counts, word, k, max(new + fill(momentum) * step, fill(_LEAST_KEPT) * new))
        moved += total(distance) / 2
    return moved


@kernel
def maximize(
    word_counts: np.ndarray,
    pseudo_counts: np.ndarray,
    rivalry: np.ndarray,
    is_topic: np.ndarray,
    weights: np.ndarray,
    floors: np.ndarray,
    totals: np.ndarray,
) -> None:
    """Set `weights` to counts plus pseudo-counts, shrunk where other topics use the word, and add up `totals`.

    `rivalry` says how much a count in each topic weighs against the others. The background, where `is_topic`
    is 0, is not shrunk.
    """
    width, one = word_counts.shape[1], fill(1)
    for word in range(len(word_counts)):
        claims = fill(0)
        for k in range(0, width, WIDTH):
            claims = claims + load(word_counts, word, k) * load(rivalry, 0, k)
        all_claims = fill(total(claims))
        for k in range(0, width, WIDTH):
            count, pseudo_count = load(word_counts, word, k), load(pseudo_counts, word, k)
            others = max(all_claims - count * load(rivalry, 0, k), fill(0))
            kept = one / (one + load(is_topic, 0, k) * others)
            store(floors, word, k, kept * pseudo_count)
            store(weights, word, k, kept * (count + pseudo_count))
            store(totals, 0, k, load(totals, 0, k) + load(weights, word, k))
