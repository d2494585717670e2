"""When to test DCA's latest step for a ray, which steps of one length would follow for ever."""

from dataclasses import dataclass

_UNSHRUNK = 0.999  # Steps have stopped shrinking if a decrease is this share of the one before.


def is_unshrunk(decrease: float, before: float) -> bool:
    return decrease >= _UNSHRUNK * before


@dataclass
class Looks:
    """A look costs evaluations, so the next one waits until the iterations have doubled."""

    due: int = 0

    def take(self, iteration: int) -> bool:
        """Whether a look is due. If so, it counts as taken."""
        if is_due := iteration >= self.due:
            self.due = 2 * iteration
        return is_due
