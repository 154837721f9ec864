"""Giving rare and common words the shares that they have in held-out text.

A network remembers where each rare word stood in training, so it learns to expect too few of them anywhere else.
"""

import torch
from torch import Tensor

from dpgm.neural.sequences.chunks import Documents
from dpgm.neural.sequences.network import TopicNetwork
from dpgm.neural.sequences.reading import read

# So many words' worth of trust in the network as it is.
_PRIOR_WORDS = 50
_WORDS_AT_ONCE = 256


@torch.no_grad()
def calibrate(network: TopicNetwork, held: Documents, counts: Tensor) -> None:
    """Move the biases of the words that are not stop words, in bands by the logarithms of their `counts`."""
    cut = network.shape.n_stop_words
    bands = counts[cut:].clamp(min=1).log().round().long().to(network.bias.device)
    members = torch.nn.functional.one_hot(bands).to(network.bias)
    seen, expected = members.new_full((2, members.shape[1]), _PRIOR_WORDS)
    for _, _, chunks, states in read(network, held):
        vectors = network.vectors(chunks, states.shape[1])
        for places in (chunks.own >= cut).nonzero().split(_WORDS_AT_ONCE):
            at = places.unbind(1)
            logs = network.predict(states[at], None if vectors is None else vectors[at])
            expected += logs[:, cut:].softmax(1).sum(0) @ members
            seen += members[chunks.own[at] - cut].sum(0)
    network.bias[cut:] += members @ (seen / expected).log()
