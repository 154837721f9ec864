"""Shares of topics in groups of documents, without the bias of a posterior mean. They serve effects and timelines."""
