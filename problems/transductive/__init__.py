"""Transductive models: the boundary also keeps clear of the unlabelled rows u.

Each adds to a supervised model the losses C₂ Σ (1 − |s(u)|)₊, or for a sphere (s − |v(u)|)₊.
Those alone can put every u on one side. Their DC split is

    (1 − |s|)₊ = max(1, |s|) − |s|,   and   Σ |s(u)| = the largest Σ t(u) s(u) over labels t = ±1.

With a `positive_fraction`, that largest sum runs only over labels of which this share is +1. The
objective stays DC, and the same wherever that share of the scores is positive; elsewhere it is
higher. A step of DCA then makes every swap of two labels that pays, and refits.

Chapelle and Zien, "Semi-supervised classification by low density separation", AISTATS (2005).
Sindhwani and Keerthi, "Large scale semi-supervised linear SVMs", SIGIR (2006).
"""

from nsopt.problems.transductive._continuation import Transduction as Transduction
from nsopt.problems.transductive._models import plane_costs as plane_costs
from nsopt.problems.transductive._models import polyhedral_loss as polyhedral_loss
from nsopt.problems.transductive._models import polyhedral_problem, spherical_problem, svm_problem
from nsopt.problems.transductive._models import published_spherical as published_spherical
from nsopt.problems.transductive._models import sphere_costs as sphere_costs
from nsopt.problems.transductive._unlabeled import Unlabeled as Unlabeled
from nsopt.problems.transductive._unlabeled import check_cost as check_cost
from nsopt.problems.transductive._unlabeled import check_fraction as check_fraction

__all__ = ["polyhedral_problem", "spherical_problem", "svm_problem"]
