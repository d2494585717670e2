"""Exact AUC maximisation."""
