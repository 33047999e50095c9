"""The conditional adversarial loss."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from shiftgauge._base import checks
from shiftgauge._base.result import Exported
from shiftgauge._base.types import Seed
from shiftgauge.torch._plain import without_autocast


class CDANLoss(torch.nn.Module, Exported):
    """CDAN (Long et al., 2018): a discriminator's loss on features conditioned on predictions.

    Minimise it with one optimiser that also holds this module's parameters. The discriminator
    learns to tell the domains apart; the gradient into the features is reversed, so they learn to
    hide the domain. No gradient goes to the probabilities. At chance the loss is log 2.

    Parameters
    ----------
    discriminator : torch.nn.Module
        From the output of `MultilinearMap` to one logit a row, high for the source.
    n_components, random_state
        As in `MultilinearMap`. The seed of the random matrices is in the state dict, and in a
        buffer, so `DistributedDataParallel` gives every rank the same ones.
    entropy_weights : bool
        Weigh a row by 1 + exp(-entropy) of its probabilities, so that sure rows count more.
    reversal : float
        The factor on the reversed gradient. It is an attribute, so a schedule can raise it.

    Examples
    --------
    >>> loss = CDANLoss(torch.nn.Linear(8 * 3, 1))
    >>> loss(torch.ones(2, 8), torch.eye(3)[:2], torch.ones(3, 8), torch.eye(3)).shape
    torch.Size([])
    """

    def __init__(
        self,
        discriminator: torch.nn.Module,
        *,
        n_components: int | None = None,
        entropy_weights: bool = True,
        reversal: float = 1.0,
        random_state: Seed = None,
    ) -> None:
        super().__init__()
        if not callable(discriminator):
            raise TypeError(f"discriminator must be a torch.nn.Module, not {discriminator!r:.80}")
        self.discriminator = discriminator
        self.n_components = (
            None if n_components is None else checks.whole("n_components", n_components, 1)
        )
        self.entropy_weights = bool(entropy_weights)
        self.reversal = checks.real("reversal", reversal)
        if random_state is None:  # so that torch.manual_seed covers it
            random_state = int(torch.randint(2**62, (), device="cpu"))
        if not (isinstance(random_state, (int, np.integer)) and 0 <= random_state < 2**63):
            random_state = np.random.default_rng(random_state).integers(2**62)
        self._keep(int(random_state))

    def _keep(self, seed: int) -> None:
        """Put the seed in a buffer beside the parameters. The state dict has it as extra state."""
        device = next((p.device for p in self.parameters() if not p.is_meta), "cpu")
        self._seed: Tensor
        self.register_buffer("_seed", torch.tensor(seed, device=device), persistent=False)
        self._drawn: dict[Any, list[Tensor]] = {}

    def get_extra_state(self) -> Tensor:
        return torch.tensor(0 if self._seed.is_meta else int(self._seed), device="cpu")

    def set_extra_state(self, state: Tensor) -> None:
        self._keep(int(state))

    def __setstate__(self, state: dict[str, Any]) -> None:
        seed = state.pop("_seed", None)  # Version 0.1.0 stored it as a plain attribute.
        super().__setstate__(state)  # type: ignore[no-untyped-call]
        if seed is not None:
            self._keep(seed)

    def forward(
        self,
        source_features: Tensor,
        source_probabilities: Tensor,
        target_features: Tensor,
        target_probabilities: Tensor,
    ) -> Tensor:
        """Return the loss, given the classifier's softmax outputs. Batches may differ in size."""
        sides = (source_features, source_probabilities), (target_features, target_probabilities)
        _check(sides)
        f = torch.cat([source_features, target_features])
        g: Any = torch.cat([source_probabilities, target_probabilities]).detach()
        weight = next(self.parameters(), f)
        with without_autocast(f.device):
            dtype = torch.promote_types(weight.dtype, torch.float32)
            f, g = f.to(dtype), g.to(dtype)
            # This has the value of f, and its gradient times -reversal.
            reversed_ = f.detach() - self.reversal * (f - f.detach())
            mapped = self._mapped(reversed_, g).to(weight.dtype)
        logits: Any = self.discriminator(mapped)
        if logits.numel() != len(f):
            raise ValueError(
                f"the discriminator must return one logit for each of the {len(f)} rows, "
                f"not shape {tuple(logits.shape)}"
            )
        sizes = [len(source_features), len(target_features)]
        of_source, of_target = torch.split(logits.flatten().to(dtype), sizes)
        losses = functional.softplus(-of_source), functional.softplus(of_target)
        if self.entropy_weights:
            weights = 1 + torch.exp(-torch.special.entr(g).sum(dim=1))
        else:
            weights = g.new_ones(len(g))
        means = [
            (loss * w).sum() / w.sum()
            for loss, w in zip(losses, torch.split(weights, sizes), strict=True)
        ]
        return (means[0] + means[1]) / 2

    def _mapped(self, f: Tensor, g: Tensor) -> Tensor:
        """Return what `MultilinearMap` gives for these features and probabilities."""
        if self.n_components is None:
            return (f[:, :, None] * g[:, None, :]).flatten(1)
        of_f, of_g = self._matrices(f, g, self.n_components)
        return (f @ of_f) * (g @ of_g) / math.sqrt(self.n_components)

    @torch.compiler.disable  # type: ignore[untyped-decorator]
    def _matrices(self, f: Tensor, g: Tensor, count: int) -> list[Tensor]:
        """Return the random matrices. The seed is read each time, since a sync may replace it."""
        seed, widths = int(self.get_extra_state()), (f.shape[1], g.shape[1])
        key = seed, widths, count, f.dtype, f.device
        if key not in self._drawn:
            rng = np.random.default_rng(seed)
            drawn = [rng.standard_normal((width, count)) for width in widths]
            with torch.inference_mode(False):  # or a first call in evaluation would spoil training
                self._drawn[key] = [
                    torch.as_tensor(a, dtype=f.dtype, device=f.device) for a in drawn
                ]
        return self._drawn[key]


def _check(sides: tuple[tuple[Tensor, Tensor], ...]) -> None:
    """Raise unless each domain has a matrix of features and one of probabilities, alike in both."""
    source_f, source_g = sides[0]
    for name, (f, g) in zip(("source", "target"), sides, strict=True):
        are_paired = f.ndim == 2 and g.ndim == 2 and len(f) == len(g) and len(f) > 0
        same_columns = f.shape[1:] == source_f.shape[1:] and g.shape[1:] == source_g.shape[1:]
        if not (are_paired and same_columns):
            raise ValueError(
                f"{name}_features and {name}_probabilities must be matrices with the same rows, "
                f"and with the same columns in both domains; "
                f"not {tuple(f.shape)} and {tuple(g.shape)}"
            )
        # Reading the values of a GPU tensor would make every step wait for the device.
        checkable = g.is_cpu and g.isfinite().all()  # An overflow is left to give a NaN loss.
        if checkable and ((g < 0).any() or ((g.sum(dim=1) - 1).abs() >= 0.05).any()):
            raise ValueError(
                f"the rows of {name}_probabilities must be non-negative and sum to 1; "
                "pass logits.softmax(dim=1), after the features"
            )
