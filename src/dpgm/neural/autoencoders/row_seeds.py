"""Random numbers that follow a row's content, so that its score depends on neither its place nor its neighbours."""

from dataclasses import replace
from hashlib import blake2b

import torch

from dpgm.neural.autoencoders.arrays import ArrayRows
from dpgm.neural.autoencoders.parts import Rows


def settled(rows: Rows) -> tuple[Rows, list[int]]:
    """Return the rows with any grey values drawn once and for all, and a seed for each that also follows torch's."""
    key = int(torch.randint(2**62, ())).to_bytes(8)
    plain = rows.on_host()
    contents = (plain.take(number).numpy().tobytes() for number in torch.arange(len(rows)).split(1))
    seeds = [int.from_bytes(blake2b(content, digest_size=7, key=key).digest()) for content in contents]
    if not (isinstance(rows, ArrayRows) and rows.binarise):
        return rows, seeds
    assert isinstance(plain, ArrayRows)
    drawn, generator = torch.empty_like(plain.values), torch.Generator()
    for number, (chances, seed) in enumerate(zip(plain.values, seeds, strict=True)):
        drawn[number] = torch.rand(chances.shape, generator=generator.manual_seed(seed + 1)).to(chances) < chances
    return replace(rows, values=drawn.to(rows.values.device), binarise=False), seeds
