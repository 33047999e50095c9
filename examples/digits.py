"""The MMD between two parts of scikit-learn's digits, beside a split that has no shift."""

import numpy as np
from sklearn.datasets import load_digits

import shiftgauge as sg

images, digits = load_digits(return_X_y=True)
splits = {
    "digits 0-4 against 5-9": digits < 5,
    "a random split": np.random.default_rng(0).permutation(digits) < 5,
}
kernel = sg.Gaussian().resolve(images)  # one bandwidth, so that the two values compare

info = sg.info()
print(f"shiftgauge {info.version}: SIMD target {info.simd}, {info.threads} threads")
for name, left in splits.items():
    x, y = images[left], images[~left]
    mmd2, mmd = sg.mmd2(x, y, kernel=kernel), sg.mmd(x, y, kernel=kernel)
    pvalue = sg.mmd_test(x, y, rng=0).pvalue
    print(f"{name:>22}: unbiased MMD^2 = {mmd2:+.5f}, MMD = {mmd:.4f}, p = {pvalue:.3f}")
