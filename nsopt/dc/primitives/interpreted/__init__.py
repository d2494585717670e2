"""Primitives that Python evaluates, between the compiled steps of a tape."""

from nsopt.dc.primitives.interpreted._inner_product import InnerProduct
from nsopt.dc.primitives.interpreted._log_det import LogDet
from nsopt.dc.primitives.interpreted._oracle import UserFunction
from nsopt.dc.primitives.interpreted._pair_hinge import PairHinge
from nsopt.dc.primitives.interpreted._shortfall import Shortfall, SmoothShortfall, SpectralPenalty
from nsopt.dc.primitives.interpreted._spectral import KyFan, LambdaMax, Semidefinite
from nsopt.dc.primitives.interpreted._tilted import Tilted

__all__ = [
    "InnerProduct",
    "KyFan",
    "LambdaMax",
    "LogDet",
    "PairHinge",
    "Semidefinite",
    "Shortfall",
    "SmoothShortfall",
    "SpectralPenalty",
    "Tilted",
    "UserFunction",
]
