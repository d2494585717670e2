"""Searches that prove a global minimum."""

from nsopt.solvers.methods.exact._branch_and_bound import BranchAndBound, Node, Step, Tree

__all__ = ["BranchAndBound", "Node", "Step", "Tree"]
