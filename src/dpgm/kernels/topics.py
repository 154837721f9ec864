"""The E-step and M-step of a topic model.

Every matrix is laid out by `lanes.zeros`, with a column for each topic and zeros in the spare columns.
A vector over topics is a matrix of one row. docs/method.md gives the equations.
"""

import numpy as np

from dpgm.kernels.compiling import kernel
from dpgm.kernels.lanes import WIDTH, fill, load, store, total

# An extrapolated count keeps at least this share of its plain update, and so stays positive.
_LEAST_KEPT = 0.3
SCRATCH_ROWS = 4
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
    is_topic: np.ndarray,
    odds: np.ndarray,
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
    A column where `is_topic` is 0 is a background, with no `prior` and the same `odds` against the topics in every
    document.
    `document_counts` is updated in place, up to `max_passes` times, until less than `tolerance` of a document
    moves. If `word_counts` has rows, the shares are added to it, and `likelihoods` gets the probability of each
    count's word given the other tokens.
    """
    width, is_learning, zero = weights.shape[1], len(word_counts) > 0, fill(0)
    old, current, others, shares = 0, 1, 2, 3
    with_background = _ONE
    for k in range(0, width, WIDTH):
        with_background += total(load(odds, 0, k))
    for document in range(len(indptr) - 1):
        length = np.float32(0)
        for entry in range(indptr[document], indptr[document + 1]):
            length += counts[entry]
        for _ in range(max_passes):
            in_topics = zero
            for k in range(0, width, WIDTH):
                before = load(document_counts, document, k)
                topic = before * load(is_topic, 0, k) + load(prior, 0, k)
                store(scratch, old, k, before)
                store(scratch, current, k, topic)
                store(document_counts, document, k, zero)
                in_topics = in_topics + topic
            in_topics = fill(total(in_topics))

            for entry in range(indptr[document], indptr[document + 1]):
                word, count = indices[entry], counts[entry]
                # The token's plain responsibilities stand for what it added to the counts in the last pass.
                joint = zero
                for k in range(0, width, WIDTH):
                    topic = load(scratch, current, k) + load(odds, 0, k) * in_topics
                    own = topic * load(scales, 0, k) * load(weights, word, k)
                    store(scratch, shares, k, own)
                    joint = joint + own
                token = min(count, _ONE) / (total(joint) + _TINY)
                in_document, in_word = fill(token * left_out), fill(token * min(left_out, _ONE))
                rest = zero
                for k in range(0, width, WIDTH):
                    topic = max(load(scratch, current, k) - in_document * load(scratch, shares, k), load(prior, 0, k))
                    store(scratch, others, k, topic)
                    rest = rest + topic
                rest_in_topics = total(rest)
                joint = zero
                for k in range(0, width, WIDTH):
                    topic = load(scratch, others, k) + load(odds, 0, k) * fill(rest_in_topics)
                    weight = load(weights, word, k)
                    if is_learning:
                        weight = max(weight - in_word * load(scratch, shares, k), load(floors, word, k))
                    share = topic * load(scales, 0, k) * weight
                    store(scratch, shares, k, share)
                    joint = joint + share
                evidence = total(joint) + _TINY

                to_document = fill(count / evidence)
                for k in range(0, width, WIDTH):
                    added = to_document * load(scratch, shares, k)
                    store(document_counts, document, k, load(document_counts, document, k) + added)
                if is_learning:
                    likelihood = evidence / (rest_in_topics * with_background)
                    likelihoods[entry - indptr[0]] = likelihood
                    if damp_bursts:
                        count = min(count, np.sqrt(count * (_ONE + length * likelihood)))
                    to_word = fill(count / evidence)
                    for k in range(0, width, WIDTH):
                        store(word_counts, word, k, load(word_counts, word, k) + to_word * load(scratch, shares, k))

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
