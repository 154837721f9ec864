"""Topic models whose topics stay the same over time."""
