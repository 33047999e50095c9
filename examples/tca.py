"""Transfer component analysis on digits whose target images have a smudged background."""

import numpy as np
from matplotlib.figure import Figure
from sklearn.datasets import load_digits
from sklearn.decomposition import PCA
from sklearn.neighbors import KNeighborsClassifier

import shiftgauge as sg

rng = np.random.default_rng(0)
images, digits = load_digits(n_class=5, return_X_y=True)
in_source = rng.random(len(images)) < 0.5
source, labels = images[in_source], digits[in_source]
target, truth = images[~in_source] + rng.uniform(0, 24, 64), digits[~in_source]

nearest = KNeighborsClassifier(1)
adapted = sg.AdaptedClassifier(sg.TCA(n_components=10, kernel="primal", mu=1e-2), nearest)
adapted.fit(source, labels, X_target=target)
views = {
    "before": (lambda rows: rows, nearest.fit(source, labels)),
    "after TCA": (adapted.transformer_.transform, adapted),
}

figure = Figure(figsize=(10, 4.4), layout="constrained")
for ax, (name, (view, model)) in zip(figure.subplots(1, 2), views.items(), strict=True):
    x, y = view(source), view(target)
    title = f"{name}: MMD {sg.mmd(x, y):.2f}, target accuracy {model.score(target, truth):.0%}"
    print(title)
    plane = PCA(2, random_state=0).fit(np.vstack([x, y]))
    ax.scatter(*plane.transform(x).T, 12, labels, marker="o", cmap="tab10", vmax=9, label="source")
    ax.scatter(*plane.transform(y).T, 18, truth, marker="+", cmap="tab10", vmax=9, label="target")
    ax.set(title=title, xticks=[], yticks=[])
    ax.legend()
figure.savefig("tca.png", dpi=90)
