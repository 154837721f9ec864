"""Generators and critics, the game between them, and the entropy and likelihood of a prescribed generator."""
