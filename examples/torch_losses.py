"""A small network trained with each loss on digits, and scored on smudged ones.

An argument sets the number of seeds, which is five by default.
"""

import sys

import numpy as np
import torch
from matplotlib.figure import Figure
from sklearn.datasets import load_digits
from torch import nn

from shiftgauge.torch import CDANLoss, JointMMDLoss, MMDLoss

STEPS, BATCH, SEEDS = 300, 96, range(int(sys.argv[1]) if sys.argv[1:] else 5)
torch.set_num_threads(1)  # the network is too small for more
images, digits = map(torch.as_tensor, load_digits(return_X_y=True))
images = images.float() / 16


def target_accuracy(method: str, seed: int) -> float:
    torch.manual_seed(seed)
    source, target = torch.randperm(len(images)).chunk(2)
    smudged = 0.6 * images[target] + 0.8 * torch.rand(64)
    # Bounded features and low momentum keep the adversarial game stable; the MMDs need neither.
    body = nn.Sequential(nn.Linear(64, 64), nn.ReLU(), nn.Linear(64, 32), nn.Tanh())
    head = nn.Linear(32, 10)
    mmd, joint = MMDLoss(), JointMMDLoss()
    cdan = CDANLoss(nn.Sequential(nn.Linear(32 * 10, 64), nn.ReLU(), nn.Linear(64, 1)))
    optimiser = torch.optim.Adam(nn.ModuleList([body, head, cdan]).parameters(), 3e-3, (0.5, 0.99))

    for step in range(STEPS):
        rows = source[torch.randint(len(source), (BATCH,))]
        f, g = body(images[rows]), body(smudged[torch.randint(len(target), (BATCH,))])
        p, q = head(f).softmax(1), head(g).softmax(1)
        loss = nn.functional.cross_entropy(head(f), digits[rows])
        cdan.reversal = weight = step / STEPS  # alignment starts once there is something to align
        if method == "MMDLoss":
            loss += 2 * weight * mmd(f, g)
        elif method == "JointMMDLoss":
            loss += 2 * weight * joint([f, p], [g, q])
        elif method == "CDANLoss":
            loss += cdan(f, p, g, q)
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
    return (head(body(smudged)).argmax(1) == digits[target]).float().mean().item()


figure = Figure(figsize=(6, 3.6), layout="constrained")
ax = figure.subplots()
for method in ("source only", "MMDLoss", "JointMMDLoss", "CDANLoss"):
    scores = [target_accuracy(method, seed) for seed in SEEDS]
    print(f"{method:>12}: {np.mean(scores):.1%}, from {min(scores):.1%} to {max(scores):.1%}")
    ax.scatter([method] * len(scores), scores, color="#1f6feb")
ax.set(ylabel="target accuracy, one dot a seed")
figure.savefig("torch_losses.png", dpi=90)
