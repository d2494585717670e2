"""Anderson's extrapolation of DCA's steps, which on a curved f shrink only geometrically.

With the latest steps sₖ and their ends xₖ, it finds the shares α of sum 1 that minimise ‖Σ αₖ sₖ‖,
and proposes Σ αₖ xₖ. DCA goes there only if f is lower. See Walker and Ni, SIAM J. Numer. Anal. 49
(2011) 1715–1735.
"""

from __future__ import annotations

from collections import deque

import numpy as np

from nsopt._typing import Floats

_MEMORY = 6  # More steps than this are nearly dependent.
_RIDGE = 1e-10  # This is added to their scaled Gram matrix, against that dependence.


class Anderson:
    def __init__(self) -> None:
        self._steps: deque[tuple[Floats, Floats]] = deque(maxlen=_MEMORY)

    def after(self, origin: Floats, end: Floats) -> Floats | None:
        """The mixture of the latest ends whose steps cancel best. It has the last one's zeros."""
        self._steps.append((end, end - origin))
        if len(self._steps) < 2:
            return None
        ends, steps = (np.array(each) for each in zip(*self._steps, strict=True))
        gram = steps @ steps.T
        if not 0 < (size := gram[-1, -1]) <= gram.trace() < np.inf:
            return None
        shares = np.linalg.lstsq(gram / size + _RIDGE * np.eye(len(gram)), np.ones(len(gram)))[0]
        if not shares.sum() > 0:
            return None
        return np.where(end == 0, 0, end + shares / shares.sum() @ (ends - end))

    def forget(self) -> None:
        """After a proposal that failed, keep only the last step."""
        while len(self._steps) > 1:
            self._steps.popleft()
