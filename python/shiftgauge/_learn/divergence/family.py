"""What the divergences and bounds ask of a hypothesis class."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any

from shiftgauge._base.types import Data, Indices
from shiftgauge._learn.divergence.domains import Classes, Domain, source_and_target
from shiftgauge._learn.divergence.hypotheses import Hypothesis

Labelled = Mapping[Domain, Indices]
"""Maps each of some domains to the number of each row's class."""


class Family(ABC):
    """A hypothesis class on two domains. Every supremum and minimum is exact.

    Each slack holds with probability 1 - delta.
    """

    def __init__(
        self, source: Data, target: Data, representation: Any, *, match_precision: bool = True
    ) -> None:
        self.source, self.target = source_and_target(
            source, target, representation, match_precision=match_precision
        )
        self.representation = representation
        self.classes = Classes()
        self.nu = 1 / self.source.size + 1 / self.target.size

    def predictions(self, name: str, model: Any) -> Labelled:
        """Return the classes that a model predicts on both domains."""
        both = self.source, self.target
        return {domain: self.classes.of_model(name, model, domain.rows, domain) for domain in both}

    @abstractmethod
    def gap(self) -> tuple[float, Hypothesis]:
        """Return half of d_H, and a member that attains it."""

    @abstractmethod
    def pair_gap(self) -> tuple[float, tuple[Hypothesis, Hypothesis]]:
        """Return half of d_HdH, and a pair of members that attains it."""

    @abstractmethod
    def disparity(self, predictions: Labelled) -> tuple[float, Hypothesis]:
        """Return the largest rise, from source to target, in disagreement with a member."""

    @abstractmethod
    def least_disparity(self, model: Any) -> float:
        """Return a value that the population's disparity reaches, whatever the data."""

    @abstractmethod
    def least_error(self, labels: Labelled) -> tuple[float, Hypothesis]:
        """Return the least sum of a member's error rates on these domains, and that member."""

    @abstractmethod
    def error_limit(self, labels: Labelled, delta: float) -> float:
        """Return an upper limit on that member's sum of error rates in the population."""

    @abstractmethod
    def gap_slack(self, delta: float) -> float:
        """Return how far `gap` can be above its population value."""

    @abstractmethod
    def pair_gap_slack(self, delta: float) -> float:
        """Return how far `pair_gap` can be above its population value."""

    @abstractmethod
    def choice_slack(self, delta: float) -> float:
        """Return how far any member's rise in disagreement with a fixed model can be off."""

    @abstractmethod
    def vc_dim(self) -> int:
        """Return the class's VC dimension or an upper limit on it, and at least 1."""
