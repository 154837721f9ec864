"""Time an epoch of dpgm's RBM and of scikit-learn's on binarised images, and score both by the same annealing.

Both run persistent CD with one sweep, in float32 on one thread. The times are whole fits over their epochs.
"""

import argparse
import copy
import time

import torch
from images import binarised, read_images
from sklearn.neural_network import BernoulliRBM
from threadpoolctl import threadpool_limits

import dpgm
from dpgm.neural import layers


def as_dpgm(peer, like):
    model = copy.deepcopy(like)
    machine = model._coder.network
    machine.weights.copy_(torch.from_numpy(peer.components_.T))
    machine.visible_bias.copy_(torch.from_numpy(peer.intercept_visible_))
    machine.hidden_bias.copy_(torch.from_numpy(peer.intercept_hidden_))
    return model


def seconds(model, rows):
    start = time.process_time()
    model.fit(rows)
    return time.process_time() - start


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", help="MNIST, as an .npz file with x_train and x_test")
    parser.add_argument("--hidden", type=int, default=256)
    parser.add_argument("--batch", type=int, default=100)
    parser.add_argument("--epochs", type=int, default=10)
    parser.add_argument("--rates", type=float, nargs="*", default=[0.1], help="scikit-learn's learning rates")
    parser.add_argument("--anneal", type=int, default=3000, help="steps for log Z, or 0 to take times alone")
    parser.add_argument("--no-bfloat16", action="store_true", help="as on a processor that lacks it")
    arguments = parser.parse_args()
    layers.HAS_BFLOAT16 &= not arguments.no_bfloat16
    train, test = map(binarised, read_images(arguments.data))
    shared = {"n_components": arguments.hidden, "batch_size": arguments.batch, "random_state": 0}
    dpgm.RBM(max_epochs=1).fit(train[:100])  # The first fit loads the rest of the library, and its kernels.

    ours = dpgm.RBM(max_epochs=arguments.epochs, validation_fraction=0, n_jobs=1, **shared)
    fits = [("dpgm", seconds(ours, train), ours)]
    for rate in arguments.rates:
        peer = BernoulliRBM(n_iter=arguments.epochs, learning_rate=rate, **shared)
        with threadpool_limits(1):
            fits.append((f"scikit-learn at {rate}", seconds(peer, train), as_dpgm(peer, ours)))
    for name, taken, model in fits:
        print(f"{name}: {taken / arguments.epochs:.2f} s an epoch, {taken / fits[0][1]:.2f}x", flush=True)
        if arguments.anneal:
            scores = model.evaluate(test, anneal=arguments.anneal)
            print(
                f"  log p(x) {scores['log_likelihood']:.2f}; log Z is uncertain by {scores['log_partition_error']:.2f}"
            )


if __name__ == "__main__":
    main()
