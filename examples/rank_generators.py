"""Rank generative models of handwritten digits by how close their samples are to held-out ones."""

import numpy as np
from matplotlib.figure import Figure
from sklearn.datasets import load_digits
from sklearn.mixture import GaussianMixture

import shiftgauge as sg

rng = np.random.default_rng(0)
images = rng.permutation(load_digits().data)
training, held_out = images[:900], images[900:]


def mixture(components: int, covariance: str) -> np.ndarray:
    model = GaussianMixture(components, covariance_type=covariance, reg_covar=0.1, random_state=0)
    return model.fit(training).sample(1500)[0].clip(0, 16)


samples = {
    "independent pixels": rng.permuted(training, axis=0),
    "one Gaussian": mixture(1, "full"),
    "10 Gaussians": mixture(10, "full"),
    "20 memorised images": training[rng.integers(20, size=1500)],
}
ranking = sg.rank(held_out, samples)
print(ranking)

figure = Figure(figsize=(10, 3.8), layout="constrained")
scores, pictures = figure.subplots(1, 2)
sigmas = [kernel.sigma for kernel in ranking.kernels]
for name, score, error in zip(ranking.names, ranking.scores, ranking.standard_errors, strict=True):
    scores.errorbar(sigmas, score, 2 * error, marker="o", capsize=3, label=name)
scores.set(xscale="log", xlabel="sigma", ylabel="MMD^2, with two standard errors")
scores.set_xticks(sigmas, [f"{sigma:.0f}" for sigma in sigmas])
scores.minorticks_off()
scores.legend()
strips = [np.hstack(rng.permutation(samples[n])[:8].reshape(-1, 8, 8)) for n in ranking.names]
strips = [np.pad(strip, 1) for strip in strips]
pictures.imshow(np.vstack(strips), cmap="Greys")
pictures.set(xticks=[], title="Closest first")
pictures.set_yticks(10 * np.arange(len(strips)) + 4.5, ranking.names)
figure.savefig("rank_generators.png", dpi=90)
