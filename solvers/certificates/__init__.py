"""Evidence: dual weights for a bound, and boxes for constraints that conflict.

Nothing here depends on how a method has found its point, and nothing here names a status.
"""

from nsopt.solvers.certificates._boxes import boxes_prove_empty
from nsopt.solvers.certificates._cones import ConeProgram, cone_evidence
from nsopt.solvers.certificates._duality import NO_PROOF, DenseRows, Gap, Lagrangian
from nsopt.solvers.certificates._evidence import Evidence, rounding_errors

__all__ = [
    "NO_PROOF",
    "ConeProgram",
    "DenseRows",
    "Evidence",
    "Gap",
    "Lagrangian",
    "boxes_prove_empty",
    "cone_evidence",
    "rounding_errors",
]
