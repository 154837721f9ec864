"""Picking each row's largest entries."""

import numpy as np

from dpgm.kernels.compiling import kernel


@kernel
def largest(scores: np.ndarray, columns: np.ndarray) -> None:
    """Fill each row of `columns` with the places of that row's largest `scores`, largest first.

    Few scores enter a short list, so this is several times as fast as a partition, and ties fall the same everywhere.
    """
    last = columns.shape[1] - 1
    for row in range(len(scores)):
        least = np.float32(-np.inf)
        for column in range(scores.shape[1]):
            if scores[row, column] > least:
                place = min(column, last)
                while place and scores[row, columns[row, place - 1]] < scores[row, column]:
                    columns[row, place] = columns[row, place - 1]
                    place -= 1
                columns[row, place] = column
                if column >= last:
                    least = scores[row, columns[row, last]]
