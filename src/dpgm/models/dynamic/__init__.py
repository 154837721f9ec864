"""Topic models whose topics change over time."""
