"""Runs pertpy's distance test, in an environment of its own. It prints seconds and E-distances."""

import sys
import time

import anndata
import numpy as np
import pertpy
from scipy.spatial.distance import pdist

PERMUTATIONS, USUAL = 50, 1000  # Its time is in proportion to them, so a part is timed.

cells = np.load(sys.argv[1])
data = anndata.AnnData(obs={"group": cells["labels"].astype(str)}, obsm={"X_pca": cells["x"]})
test = pertpy.tl.DistanceTest("edistance", n_perms=PERMUTATIONS, obsm_key="X_pca")
start = time.perf_counter()
found = test(data, groupby="group", contrast="-1", show_progressbar=False)
seconds = (time.perf_counter() - start) * USUAL / PERMUTATIONS


def bias(label: int) -> float:
    """Version 1.0 counts each row's distance to itself, which the unbiased distance leaves out."""
    rows = cells["x"][cells["labels"] == label]
    return float(pdist(rows).mean() / len(rows)) * pertpy.__version__.startswith("1.0.")


print(seconds, *(found.loc[str(label), "distance"] - bias(label) - bias(-1) for label in (0, 1)))
