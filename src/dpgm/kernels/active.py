"""The E-step for documents that keep no state, each among the few topics that it uses."""

import numpy as np

from dpgm.kernels.compiling import kernel
from dpgm.kernels.lanes import WIDTH, fill, load, prefetch, store, total
from dpgm.kernels.topics import SCRATCH_ROWS, expect

_SCOUTING_PASSES = 3
_MAX_PASSES, _TOLERANCE = 20, np.float32(0.004)
_LOOK_AHEAD = 3
# A smaller share of a token is not worth a visit to memory.
_LEAST_SHARE = np.float32(1e-4)
_QUEUE = 1024
_ZERO, _TINY = np.float32(0), np.float32(1e-30)


@kernel
def expect_active(
    indptr: np.ndarray,
    indices: np.ndarray,
    counts: np.ndarray,
    weights: np.ndarray,
    floors: np.ndarray,
    scales: np.ndarray,
    prior: np.ndarray,
    n_topics: int,
    odds: np.float32,
    left_out: np.float32,
    damp_bursts: bool,
    active: np.ndarray,
    shares: np.ndarray,
    likelihoods: np.ndarray,
    tokens: np.ndarray,
) -> None:
    """Choose each document's `active` topics, and run `topics.expect` on those columns alone until it settles.

    `prior` has one row for all documents, or a row for each. Column `n_topics` is the background, unless `odds` is 0.
    `shares`, which start at zero, get each count's part in its document's active topics, and `tokens` their sums.
    """
    n_active, longest = active.shape[1], np.diff(indptr).max()
    own_weights, own_floors = np.empty((longest, n_active), np.float32), np.empty((longest, n_active), np.float32)
    own_scales, own_prior = np.empty((1, n_active), np.float32), np.empty((1, n_active), np.float32)
    found, scratch = np.empty((1, n_active), np.float32), np.empty((SCRATCH_ROWS, n_active), np.float32)
    scouted, places, ends = np.empty((2, weights.shape[1]), np.float32), np.arange(longest), np.zeros(2, np.int64)
    background = n_active - 1 if odds else 0

    for document in range(len(indptr) - 1):
        first, last = indptr[document], indptr[document + 1]
        words, own_counts, topics = indices[first:last], counts[first:last], active[document]
        row = document if len(prior) > 1 else 0
        _scout(words, own_counts, weights, scales, prior[row : row + 1], n_topics, odds, scouted)
        _choose(scouted[0], n_topics if odds else -1, topics)
        for place in range(n_active):
            own_scales[0, place], own_prior[0, place] = scales[0, topics[place]], prior[row, topics[place]]
            found[0, place] = scouted[0, topics[place]]
        for entry in range(len(words)):
            word, coming = words[entry], words[min(entry + _LOOK_AHEAD, len(words) - 1)]
            for k in range(0, floors.shape[1], WIDTH):
                prefetch(floors, coming, k)
            for place in range(n_active):
                topic = np.uint32(topics[place])
                own_weights[entry, place], own_floors[entry, place] = weights[word, topic], floors[word, topic]

        ends[1] = len(words)
        reading = ends, places, own_counts, own_weights, own_floors, own_scales, own_prior, background, odds, found
        own_likelihoods = likelihoods[first:last]
        expect(*reading, shares[:0], own_likelihoods, scratch, left_out, _ZERO, False, _MAX_PASSES, _TOLERANCE)
        expect(*reading, shares[first:last], own_likelihoods, scratch, left_out, _ZERO, damp_bursts, 1, _ZERO)
        for place in range(n_active):
            tokens[document, place] = found[0, place]


@kernel
def scatter(
    indptr: np.ndarray,
    indices: np.ndarray,
    active: np.ndarray,
    shares: np.ndarray,
    word_counts: np.ndarray,
    start: int,
    stop: int,
) -> None:
    """Add what `expect_active` found to the counts of the words from `start` to `stop`, in the documents' order."""
    n_active = active.shape[1]
    places, values = np.empty(_QUEUE + n_active, np.uint64), np.empty(_QUEUE + n_active, np.float32)
    cells, n_queued = word_counts.reshape(-1), 0
    for document in range(len(indptr) - 1):
        for entry in range(indptr[document], indptr[document + 1]):
            if start <= indices[entry] < stop:
                row = np.int64(indices[entry]) * word_counts.shape[1]
                # A queue with no branches lets the processor wait for many cells at once.
                for place in range(n_active):
                    places[n_queued], values[n_queued] = row + active[document, place], shares[entry, place]
                    n_queued += shares[entry, place] > _LEAST_SHARE
            if n_queued >= _QUEUE or entry == indptr[-1] - 1:
                for number in range(n_queued):
                    cells[places[number]] += values[number]
                n_queued = 0


@kernel
def _scout(
    words: np.ndarray,
    counts: np.ndarray,
    weights: np.ndarray,
    scales: np.ndarray,
    prior: np.ndarray,
    background: int,
    odds: np.float32,
    out: np.ndarray,
) -> None:
    """Put a document's counts in all the topics, after a few passes of plain EM, in the first row of `out`."""
    width, found, scaled = weights.shape[1], 0, 1
    out[found] = 0
    for _ in range(_SCOUTING_PASSES):
        if odds:
            out[found, background] = 0
        in_topics = fill(0)
        for k in range(0, width, WIDTH):
            current = load(out, found, k) + load(prior, 0, k)
            in_topics = in_topics + current
            store(out, scaled, k, current * load(scales, 0, k))
            store(out, found, k, fill(0))
        if odds:
            out[scaled, background] = odds * total(in_topics) * scales[0, background]
        for entry in range(len(words)):
            word, coming, joint = words[entry], words[min(entry + _LOOK_AHEAD, len(words) - 1)], fill(0)
            for k in range(0, width, WIDTH):
                prefetch(weights, coming, k)
                joint = joint + load(out, scaled, k) * load(weights, word, k)
            ratio = fill(counts[entry] / (total(joint) + _TINY))
            for k in range(0, width, WIDTH):
                store(out, found, k, load(out, found, k) + ratio * load(weights, word, k))
        for k in range(0, width, WIDTH):
            store(out, found, k, load(out, found, k) * load(out, scaled, k))


@kernel
def _choose(sizes: np.ndarray, background: int, chosen: np.ndarray) -> None:
    """Fill `chosen` with the columns of the largest `sizes`, largest first, and then the background if there is one."""
    room, n_chosen = len(chosen) - (background >= 0), 0
    for column in range(len(sizes)):
        if column == background or (n_chosen == room and sizes[column] <= sizes[chosen[room - 1]]):
            continue
        place = min(n_chosen, room - 1)
        while place and sizes[chosen[place - 1]] < sizes[column]:
            chosen[place] = chosen[place - 1]
            place -= 1
        chosen[place], n_chosen = column, min(n_chosen + 1, room)
    if background >= 0:
        chosen[room] = background
