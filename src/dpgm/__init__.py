"""Topics from your documents in seconds, and deep probabilistic graphical models."""

__version__ = "0.1.0"
