"""Exact AUC maximisation: the best ranking of bags that no hyperplane separates, with its proof."""

import matplotlib.pyplot as plt
import numpy as np

from nsopt.learn import AUCClassifier
from nsopt.study import plot_boundary, plot_gap

rng = np.random.default_rng(2)
y = np.arange(24) % 2
bags = [rng.normal(size=(rng.integers(2, 5), 2)) for _ in y]
for bag in bags[1::2]:
    bag[0] += [1.8, 1.2]

model = AUCClassifier(offset="hard").fit(bags, y)
print(model.result_.message)

figure, (left, right) = plt.subplots(1, 2, figsize=(11, 4.5), layout="constrained")
plot_boundary(model, bags, y, ax=left)
left.set_title(f"Training AUC {model.auc_:.3f}, at most {model.auc_bound_:.3f}")
plot_gap(model.result_, ax=right)
right.set_title("The gap between the best ranking and the bound")
figure.savefig("auc.png")
