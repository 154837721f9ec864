"""Topics through time, by EM and without torch. docs/time.md describes the method."""
