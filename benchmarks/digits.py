"""A small classifier of MNIST's digits, whose labels and hidden layer judge generated ones."""

import numpy as np
import torch
from torch import nn

EPOCHS, BATCH = 3, 100


class Classifier:
    """It is trained on first use, and its weights are kept at `path`. Each channel of an image is read as a digit."""

    def __init__(self, mnist, path):
        torch.manual_seed(0)
        self.layers = nn.Sequential(
            *(nn.Conv2d(1, 16, 5, 2, 2), nn.ReLU(), nn.Conv2d(16, 32, 5, 2, 2), nn.ReLU(), nn.Flatten()),
            *(nn.Linear(32 * 49, 64), nn.ReLU(), nn.Linear(64, 10)),
        )
        if not path.exists():
            self._train(self._digits(mnist["x_train"]), torch.tensor(mnist["y_train"]).long())
            torch.save(self.layers.state_dict(), path)
            accuracy = np.mean(self.probabilities(mnist["x_test"])[:, 0].argmax(1) == mnist["y_test"])
            print(f"The classifier's test accuracy is {accuracy:.4f}.")
        self.layers.load_state_dict(torch.load(path))

    @torch.no_grad()
    def features(self, images):
        return self.layers[:-1](self._digits(images)).view(len(images), -1).numpy()

    @torch.no_grad()
    def probabilities(self, images):
        """Return images x channels x 10."""
        return self.layers(self._digits(images)).softmax(1).view(len(images), -1, 10).numpy()

    def _digits(self, images):
        return torch.tensor(images / 255).float().view(len(images), 28 * 28, -1).mT.reshape(-1, 1, 28, 28)

    def _train(self, digits, labels):
        optimizer = torch.optim.Adam(self.layers.parameters(), fused=True)
        batches = torch.cat([torch.randperm(len(digits)) for _ in range(EPOCHS)]).split(BATCH)
        schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 5e-3, total_steps=len(batches))
        for numbers in batches:
            nn.functional.cross_entropy(self.layers(digits[numbers]), labels[numbers]).backward()
            optimizer.step()
            optimizer.zero_grad()
            schedule.step()
