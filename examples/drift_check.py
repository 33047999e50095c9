"""A drift check from start to end: is there a shift, how large, in which columns, and where.

The batch is drawn from the same tumours as the reference, but a faulty instrument has inflated two
measurements in a third of its rows.
"""

import numpy as np
from matplotlib.figure import Figure
from sklearn.datasets import load_breast_cancer

import shiftgauge as sg

table = load_breast_cancer(as_frame=True).data.filter(like="mean").sample(frac=1, random_state=1)
table = (table - table.mean()) / table.std()  # kernels see distances, so units matter
reference, batch = table[:300], table[300:].copy()
faulty = np.arange(len(batch)) % 3 == 0
batch.loc[faulty, ["mean texture", "mean symmetry"]] += 2.5

test = sg.mmd_test(reference, batch, rng=0)
size = sg.mmd_interval(reference, batch, kernel=test.kernel)
print(f"p = {test.pvalue}; MMD^2 = {size.value:.4f}, from {size.low:.4f} to {size.high:.4f}\n")

features = sg.feature_tests(reference, batch, rng=0)
print(features)

witness = sg.witness(reference, batch, kernel=test.best_kernel)
scores = witness(batch)
print(f"\n{faulty[scores.argsort()[:50]].sum()} of the 50 rows lowest on the witness are faulty")

figure = Figure(figsize=(12, 3.8), layout="constrained")
null, columns, rows = figure.subplots(1, 3)
null.hist(test.null_distribution, bins=40, color="#9aa4b2", label="resamples")
null.axvline(test.statistic, color="#c2410c", label="observed")
null.set(title=f"Is it real? p = {test.pvalue}", xlabel="statistic")
null.legend()

order = features.ranking[::-1]
colours = np.where(features.pvalues[order] <= 0.05, "#c2410c", "#9aa4b2")
columns.barh([features.names[i] for i in order], features.gaps[order], color=colours)
columns.set(title="Which columns? (red: p <= 0.05)", xlabel="Kolmogorov-Smirnov gap")

first, second = (features.names[i] for i in features.ranking[:2])
limit = abs(scores).max()
dots = rows.scatter(batch[first], batch[second], 14, scores, cmap="RdBu", vmin=-limit, vmax=limit)
rows.set(title="Which rows of the batch?", xlabel=first, ylabel=second, facecolor="#d8dde3")
figure.colorbar(dots, label="witness: negative is new")
figure.savefig("drift_check.png", dpi=90)
