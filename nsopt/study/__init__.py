"""Comparisons of solvers, profiles and plots."""
