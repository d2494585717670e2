"""The primitive convex functions. Every atom is a composition of these with affine maps.

One file states all that nsopt knows of a primitive, and the line that imports it here registers it.
"""

import inspect

from nsopt.dc.primitives._envelope import ABOVE as ABOVE
from nsopt.dc.primitives._envelope import BELOW as BELOW
from nsopt.dc.primitives._envelope import CLAIMS as CLAIMS
from nsopt.dc.primitives._envelope import IN_MAGNITUDE as IN_MAGNITUDE
from nsopt.dc.primitives._envelope import INCREASING as INCREASING
from nsopt.dc.primitives._envelope import extreme_of as extreme_of
from nsopt.dc.primitives._envelope import plane_of as plane_of
from nsopt.dc.primitives._envelope import value_of as value_of
from nsopt.dc.primitives._epigraph import Cone as Cone
from nsopt.dc.primitives._epigraph import Epigraph as Epigraph
from nsopt.dc.primitives._max import Max as Max
from nsopt.dc.primitives._norm import Norm as Norm
from nsopt.dc.primitives._norm import PNorm as PNorm
from nsopt.dc.primitives._primitive import Concave as Concave
from nsopt.dc.primitives._primitive import Curvature as Curvature
from nsopt.dc.primitives._primitive import Limited as Limited
from nsopt.dc.primitives._primitive import Monotonicity as Monotonicity
from nsopt.dc.primitives._primitive import Primitive as Primitive
from nsopt.dc.primitives._primitive import Role as Role
from nsopt.dc.primitives._primitive import Sign as Sign
from nsopt.dc.primitives._primitive import Smooth as Smooth
from nsopt.dc.primitives._product import Product as Product
from nsopt.dc.primitives._projection import Bend as Bend
from nsopt.dc.primitives._projection import SpectralBend as SpectralBend
from nsopt.dc.primitives._quotient import SquareOverLinear as SquareOverLinear
from nsopt.dc.primitives._rule import FIRST_WINS as FIRST_WINS
from nsopt.dc.primitives._rule import INTERPRETED as INTERPRETED
from nsopt.dc.primitives._rule import call_rule as call_rule
from nsopt.dc.primitives._selection import Selection as Selection
from nsopt.dc.primitives._signed_power import SignedPower as SignedPower
from nsopt.dc.primitives._sum_largest import SumLargest as SumLargest
from nsopt.dc.primitives.concave import CappedRoot as CappedRoot
from nsopt.dc.primitives.concave import Entropy as Entropy
from nsopt.dc.primitives.concave import FoldedPenalty as FoldedPenalty
from nsopt.dc.primitives.concave import Log as Log
from nsopt.dc.primitives.concave import Reciprocal as Reciprocal
from nsopt.dc.primitives.concave import Root as Root
from nsopt.dc.primitives.interpreted import InnerProduct as InnerProduct
from nsopt.dc.primitives.interpreted import KyFan as KyFan
from nsopt.dc.primitives.interpreted import LambdaMax as LambdaMax
from nsopt.dc.primitives.interpreted import LogDet as LogDet
from nsopt.dc.primitives.interpreted import PairHinge as PairHinge
from nsopt.dc.primitives.interpreted import Semidefinite as Semidefinite
from nsopt.dc.primitives.interpreted import Shortfall as Shortfall
from nsopt.dc.primitives.interpreted import SmoothShortfall as SmoothShortfall
from nsopt.dc.primitives.interpreted import SpectralPenalty as SpectralPenalty
from nsopt.dc.primitives.interpreted import Tilted as Tilted
from nsopt.dc.primitives.interpreted import UserFunction as UserFunction
from nsopt.dc.primitives.smooth import Exp as Exp
from nsopt.dc.primitives.smooth import Huber as Huber
from nsopt.dc.primitives.smooth import Logistic as Logistic
from nsopt.dc.primitives.smooth import LogSumExp as LogSumExp
from nsopt.dc.primitives.smooth import Power as Power
from nsopt.dc.primitives.waves import HalfSigmoid as HalfSigmoid
from nsopt.dc.primitives.waves import RaisedCosine as RaisedCosine
from nsopt.dc.primitives.waves import Wave as Wave


def registered() -> list[type[Primitive]]:
    """The primitives that expressions may use, and whose claims the tests check."""
    classes = [value for value in globals().values() if isinstance(value, type)]
    return [
        kind for kind in classes if issubclass(kind, Primitive) and not inspect.isabstract(kind)
    ]


def check_registered(primitive: Primitive) -> None:
    if globals().get(type(primitive).__name__) is not type(primitive):
        raise TypeError(f"{primitive} is not registered: import it in nsopt.dc.primitives")
