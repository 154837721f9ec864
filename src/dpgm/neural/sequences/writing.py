"""The next word's distribution, and texts drawn from it a word at a time."""

import numpy as np
import torch
from torch import Tensor

from dpgm.data.sequences import END, UNKNOWN
from dpgm.neural.sequences.chunks import Chunks, Documents
from dpgm.neural.sequences.network import TopicNetwork
from dpgm.neural.sequences.reading import last_states

_ROWS = 256
# What float32 can divide by.
_TEMPERATURES = (1e-30, 1e30)


@torch.no_grad()
def next_words(network: TopicNetwork, openings: Documents) -> Tensor:
    """Return the log-probabilities (openings, vocabulary) of the word at each opening's last place."""
    states, places, found = last_states(network, openings).to(network.bias), openings.lengths - 1, []
    for numbers in torch.arange(len(openings)).split(_ROWS):
        vectors = network.vectors(openings.chunks(numbers, places[numbers], network.window, 1), 1)
        found.append(network.predict(states[numbers], None if vectors is None else vectors[:, 0]).cpu())
    return torch.cat(found)


@torch.no_grad()
def write(
    network: TopicNetwork,
    opening: Documents,
    n_texts: int,
    length: int,
    vector: Tensor | None,
    *,
    temperature: float,
    allow_unknown: bool,
    stops_at_end: bool,
) -> list[np.ndarray]:
    """Continue one opening by at most `length` words. Without a topic `vector`, the words so far give it."""
    first, n_read = torch.zeros(1, dtype=torch.long), int(opening.lengths[0]) - 1
    start = network.first_state(1)
    texts: list[np.ndarray] = []
    if n_read:
        start = network.read(opening.chunks(first, 0, 1, n_read), start)[1]
    for rows in torch.arange(n_texts).split(_ROWS):
        earlier, place = opening.chunks(first.expand(len(rows)), n_read, network.window, 1)
        state, has_ended = start.expand(len(rows), -1, -1, -1), torch.zeros_like(place, dtype=torch.bool)
        drawn: list[Tensor] = []
        while len(drawn) < length and not has_ended.all():
            chunks = Chunks(earlier, place)
            states, state = network.read(chunks, state)
            vectors = network.vectors(chunks, 1) if vector is None else vector.expand(len(rows), 1, -1)
            logs = network.predict(states[:, 0], None if vectors is None else vectors[:, 0])
            if not allow_unknown:
                logs[:, UNKNOWN] = -torch.inf
            words = _draw(logs, temperature).masked_fill_(has_ended, END)
            has_ended |= (words == END) & stops_at_end
            earlier = torch.cat([earlier[:, 1:], words], 1)
            drawn.append(words)
        texts.extend(torch.cat(drawn, 1).numpy(force=True))
    return texts


def _draw(logs: Tensor, temperature: float) -> Tensor:
    if not temperature:
        return logs.argmax(1, keepdim=True)
    return ((logs - logs.amax(1, keepdim=True)) / float(np.clip(temperature, *_TEMPERATURES))).softmax(1).multinomial(1)
