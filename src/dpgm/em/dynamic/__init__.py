"""Topics through time, by EM and without torch. docs/method/time.md describes the method."""
