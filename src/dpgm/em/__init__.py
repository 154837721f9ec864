"""Fitting topics by expectation maximisation, without torch. docs/method.md describes the method."""
