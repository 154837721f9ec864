"""The one training loop."""

from dpgm.training.loop import Callback, Learner, Progress, Step, pause, train

__all__ = ["Callback", "Learner", "Progress", "Step", "pause", "train"]
