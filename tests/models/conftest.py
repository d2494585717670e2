import numpy as np
import pytest


@pytest.fixture(scope="session")
def disc_in_ring():
    def make(n=200, seed=0):
        """The disc has the label 1."""
        rng, y = np.random.default_rng(seed), np.arange(n) % 2
        angle = rng.uniform(0, 2 * np.pi, n)
        radius = np.where(y, np.sqrt(rng.uniform(0, 1, n)), rng.uniform(1.3, 2, n))
        return np.c_[radius * np.cos(angle), radius * np.sin(angle)], y

    return make


@pytest.fixture(scope="session")
def overlapping():
    def make(n=60, seed=0):
        """A narrow cloud (+1) within a wide one (−1), off the origin, and weights."""
        rng = np.random.default_rng(seed)
        y = np.where(np.arange(n) % 3, -1.0, 1.0)
        X = rng.normal(size=(n, 3)) * np.where(y > 0, 1, 2.5)[:, None] + [2, -1, 0]
        X[y > 0, 0] += 1
        return X, y, rng.uniform(0.5, 2, n)

    return make


@pytest.fixture(scope="session")
def hide():
    def hidden(y, kept):
        """Mark all but the first `kept` rows as unlabelled."""
        return np.where(np.arange(len(y)) < kept, y, -1)

    return hidden


@pytest.fixture(scope="session")
def standardised(data_dir):
    def load(name):
        with np.load(data_dir / "supervised" / f"{name}.npz") as stored:
            X, y = stored["X"].astype(float), stored["y"]
        return (X - X.mean(axis=0)) / X.std(axis=0), y

    return load
