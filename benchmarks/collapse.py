"""Compare plain and skip decoders on latent collapse, as the thesis's Tables 2.1 to 2.4 do, at sizes for one core."""

import argparse
import gzip
import time
from pathlib import Path

import numpy as np
import torch
from torch import nn

import dpgm

COLUMNS = {"elbo": 2, "kl": 2, "mutual_information": 2, "mutual_information_ceiling": 2, "active_units": 0}
PIXEL_CNN = {"network": "pixelcnn", "hidden_size": 16, "batch_size": 16, "learning_rate": 5e-3, "warm_share": 1 / 3}


def binarised(images):
    """One fixed draw, so that every model meets the same images."""
    return np.random.default_rng(0).integers(255, size=images.shape, dtype=np.uint8) < images


def mnist(path, n_rows):
    with np.load(path) as data:
        train, test = np.split(binarised(np.concatenate([data["x_train"][:n_rows], data["x_test"]])), [n_rows])
        return train, test, (data["y_train"][:n_rows], data["y_test"])


def accuracy(train, test, train_labels, test_labels):
    """The thesis's classifier of posterior means: 1,024 rectified units with dropout."""
    torch.manual_seed(0)
    train, test, labels = torch.tensor(train).float(), torch.tensor(test).float(), torch.tensor(train_labels).long()
    network = nn.Sequential(nn.Linear(train.shape[1], 1024), nn.ReLU(), nn.Dropout(0.5), nn.Linear(1024, 10))
    optimizer = torch.optim.Adam(network.parameters(), 5e-3, fused=True)
    batches = torch.randint(len(train), (1500, 200))
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, len(batches))
    for rows in batches:
        optimizer.zero_grad()
        nn.functional.cross_entropy(network(train[rows]), labels[rows]).backward()
        optimizer.step()
        schedule.step()
    return 100 * np.mean(network.eval()(test).argmax(1).numpy() == test_labels)


def compare(arguments, name, train, test, labels=None, *, n_particles, **options):
    """Fit the plain model and the skip model, and print a line for each."""
    options |= {"max_epochs": arguments.epochs or options["max_epochs"], "validation_fraction": 0}
    options["kl_warmup"] = options.pop("warm_share", 0) * options["max_epochs"]
    for skip in (False, True):
        start, title = time.process_time(), f"{name}-{'skip' if skip else 'plain'}"
        model = dpgm.VAE(skip=skip, random_state=arguments.seed, n_jobs=1, **options).fit(train)
        if arguments.save:
            model.save(arguments.save / f"{title}.dpgm")
        scores = model.evaluate(test, n_particles)
        cells = [f"{column} {scores[column]:.{digits}f}" for column, digits in COLUMNS.items()]
        if "perplexity" in scores:
            cells.append(f"perplexity {scores['perplexity']:.2f}")
        if labels:
            cells.append(f"accuracy {accuracy(model.transform(train), model.transform(test), *labels):.2f}")
        print(title, *cells, f"{time.process_time() - start:.0f} s", sep=" | ", flush=True)


def latents(arguments):
    """Table 2.1, with 50 latents. DATA is MNIST's .npz."""
    options = PIXEL_CNN | {"n_components": 50, "n_layers": 9, "max_epochs": 1}
    compare(arguments, "50-latents", *mnist(arguments.data[0], 16_000), n_particles=1, **options)


def depth(arguments):
    """Table 2.2, with 3 layers. DATA is Omniglot's .npz."""
    images = np.random.default_rng(0).permutation(binarised(np.load(arguments.data[0])["x"]))
    options = PIXEL_CNN | {"n_components": 20, "n_layers": 3, "max_epochs": 1}
    compare(arguments, "3-layers", images[:-8070], images[-8070:], n_particles=1, **options)


def mlp(arguments):
    """Table 2.3. DATA is MNIST's .npz."""
    options = {"n_components": 50, "hidden_size": 512, "activation": "relu", "learning_rate": 1e-3, "max_epochs": 8}
    for n_layers in (2, 3, 4):
        data = mnist(arguments.data[0], 60_000)
        compare(arguments, f"mlp-{n_layers}", *data, n_particles=3, n_layers=n_layers, **options)


def text(arguments):
    """Table 2.4, with 32 latents. DATA is two gzipped files of Yahoo Answers, to fit and to score."""
    train, test = (
        [line for line in gzip.decompress(path.read_bytes()).decode().splitlines() if len(line.split()) <= 40]
        for path in arguments.data
    )
    options = {"n_components": 32, "hidden_size": 64, "vocabulary_size": 1000, "max_epochs": 8, "warm_share": 1 / 3}
    for name, refine_steps in (("vae", 0), ("sa-vae", 5)):
        compare(arguments, name, train, test[:1000], n_particles=50, refine_steps=refine_steps, **options)


def main():
    tables = {"2.1": latents, "2.2": depth, "2.3": mlp, "2.4": text}
    parser = argparse.ArgumentParser(description=__doc__, epilog=" ".join(table.__doc__ for table in tables.values()))
    parser.add_argument("table", choices=tables)
    parser.add_argument("data", type=Path, nargs="+", metavar="DATA")
    parser.add_argument("--epochs", type=int, help="in place of the table's own")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--save", type=Path, help="a folder for the fitted models")
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    tables[arguments.table](arguments)


if __name__ == "__main__":
    main()
