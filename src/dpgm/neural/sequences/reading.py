"""Reading documents from their first word to their last, in chunks, so that memory does not grow with their length."""

from collections.abc import Iterator
from typing import NamedTuple

import torch
from torch import Tensor

from dpgm.neural.sequences.chunks import PADDING, Chunks, Documents
from dpgm.neural.sequences.network import TopicNetwork

_WORDS_AT_ONCE, _LENGTH = 2048, 64


class Reading(NamedTuple):
    """A chunk from `offset` on of each of the documents `numbers`, and the `states` that predict its words."""

    numbers: Tensor
    offset: int
    chunks: Chunks
    states: Tensor


def read(network: TopicNetwork, documents: Documents) -> Iterator[Reading]:
    for group in documents.groups(_WORDS_AT_ONCE, _LENGTH):
        lengths, state = documents.lengths[group], network.first_state(len(group))
        for offset in range(0, longest := int(lengths[0]), _LENGTH):
            numbers = group[lengths > offset]
            chunks = documents.chunks(numbers, offset, network.window, min(_LENGTH, longest - offset))
            states, state = network.read(chunks, state[: len(numbers)])
            yield Reading(numbers, offset, chunks, states)


@torch.no_grad()
def word_scores(network: TopicNetwork, documents: Documents, use_topics: bool = True) -> Tensor:
    """Return log p(word | the earlier words of its document) for all words, one document after another."""
    scores = torch.empty(len(documents.ids))
    for numbers, offset, chunks, states in read(network, documents):
        length, is_word = states.shape[1], (chunks.own != PADDING).cpu()
        logs = network.log_probabilities(chunks.own, states, network.vectors(chunks, length) if use_topics else None)
        scores[(documents.starts[numbers, None] + offset + torch.arange(length))[is_word]] = logs.float().cpu()[is_word]
    return scores


@torch.no_grad()
def last_states(network: TopicNetwork, documents: Documents) -> Tensor:
    """Return the top layer's state after each document's last word, which is the one that predicts its END."""
    lasts, found = documents.lengths - 1, torch.empty(len(documents), network.shape.hidden_size)
    for numbers, offset, _, states in read(network, documents):
        places = lasts[numbers] - offset
        is_ending = places < states.shape[1]
        found[numbers[is_ending]] = states[is_ending.nonzero()[:, 0], places[is_ending]].float().cpu()
    return found


@torch.no_grad()
def mean_states(network: TopicNetwork, documents: Documents) -> Tensor:
    """Return the mean of the top layer's states over each document."""
    sums = torch.zeros(len(documents), network.shape.hidden_size)
    for numbers, _, chunks, states in read(network, documents):
        sums[numbers] += (states * (chunks.own != PADDING)[..., None]).sum(1).float().cpu()
    return sums / documents.lengths[:, None]
