"""From a single-cell screen to its hits, and to the page screen.html.

The cells are simulated. With an AnnData, `obsm` and `obs` are its attributes of those names.
"""

import numpy as np

import shiftgauge as sg

rng = np.random.default_rng(0)
genes = np.repeat(["non-targeting", *(f"gene{i}" for i in range(500))], [2000] + [60] * 500)
obs = {"gene": genes}
obsm = {"X_pca": rng.standard_normal((len(genes), 30), np.float32)}
for strength, gene in enumerate(["gene7", "gene42", "gene300", "gene404"]):
    obsm["X_pca"][genes == gene, :3] += 0.8 + 0.2 * strength

tests = sg.group_tests(
    obsm["X_pca"], obs["gene"], control="non-targeting", kernel=sg.Energy(), rng=0
)
print(tests)
print("Hits:", [name for name, q in zip(tests.names, tests.qvalues, strict=True) if q <= 0.05])
tests.to_html("screen.html")
