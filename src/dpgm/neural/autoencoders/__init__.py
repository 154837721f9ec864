"""Encoders and decoders for tables, images and texts."""
