"""The one training loop."""

from dpgm.training.loop import Callback, Learner, Progress, Step, train

__all__ = ["Callback", "Learner", "Progress", "Step", "train"]
