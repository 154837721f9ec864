"""Products of a sparse matrix with dense ones. The dense ones are laid out by `lanes.zeros`."""

import numpy as np
from scipy.sparse import csr_array

from dpgm.kernels import lanes
from dpgm.kernels.compiling import kernel
from dpgm.kernels.lanes import WIDTH, fill, load, store, total
from dpgm.parallel import Workers, balanced_rows


def as_kernel_input(matrix: csr_array) -> csr_array:
    """Give a CSR matrix the one set of types for which the kernels are compiled."""
    index_type = np.int32 if max(matrix.nnz, *matrix.shape) < 2**31 else np.int64
    parts = (matrix.data, np.float32), (matrix.indices, index_type), (matrix.indptr, index_type)
    return csr_array(tuple(np.require(part, kind, ["C", "W"]) for part, kind in parts), shape=matrix.shape)


def row_arrays(matrix: csr_array, rows: slice) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The pointers of some rows, and the whole index and data arrays into which they point."""
    return matrix.indptr[rows.start : rows.stop + 1], matrix.indices, matrix.data


def product(matrix: csr_array, dense: np.ndarray, workers: Workers) -> np.ndarray:
    """Return matrix @ dense in float32."""
    matrix, right = as_kernel_input(matrix), lanes.padded(dense)
    result = lanes.zeros(matrix.shape[0], dense.shape[1])
    blocks = balanced_rows(matrix.indptr, 4 * workers.team.first(workers.count) * workers.team.size)
    workers.fill(lambda rows: _multiply(*row_arrays(matrix, rows), right, result[rows]), blocks, result)
    return result[:, : dense.shape[1]]


def sampled_product(pattern: csr_array, left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """Return (left @ right.T) at the stored entries of `pattern`, in their order."""
    pattern, result = as_kernel_input(pattern), np.empty(pattern.nnz, np.float32)
    _sample(pattern.indptr, pattern.indices, lanes.padded(left), lanes.padded(right), result)
    return result


@kernel
def _multiply(indptr: np.ndarray, indices: np.ndarray, data: np.ndarray, dense: np.ndarray, out: np.ndarray) -> None:
    for row in range(len(indptr) - 1):
        for entry in range(indptr[row], indptr[row + 1]):
            value, column = fill(data[entry]), indices[entry]
            for k in range(0, dense.shape[1], WIDTH):
                store(out, row, k, load(out, row, k) + value * load(dense, column, k))


@kernel
def _sample(indptr: np.ndarray, indices: np.ndarray, left: np.ndarray, right: np.ndarray, out: np.ndarray) -> None:
    for row in range(len(indptr) - 1):
        for entry in range(indptr[row], indptr[row + 1]):
            products = fill(0)
            for k in range(0, left.shape[1], WIDTH):
                products = products + load(left, row, k) * load(right, indices[entry], k)
            out[entry] = total(products)
