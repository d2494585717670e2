"""Nonsmooth DC (difference-of-convex) optimisation, and the classifiers built on it."""

__version__ = "0.1.0"
