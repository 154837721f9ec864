"""Fitting topics by expectation maximisation, without torch. docs/method/topics.md describes the method."""
