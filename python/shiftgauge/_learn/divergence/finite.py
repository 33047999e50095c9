"""A finite class of fitted models, whose predictions are kept as bits."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from shiftgauge import _core
from shiftgauge._base import progress
from shiftgauge._base.types import Data, Indices
from shiftgauge._learn.divergence.domains import Domain
from shiftgauge._learn.divergence.family import Family, Labelled
from shiftgauge._learn.divergence.hypotheses import Member
from shiftgauge._stats import deviations


class Finite(Family):
    """Searches a list of models. Each of them predicts once on each domain."""

    def __init__(
        self,
        models: Sequence[Any],
        source: Data,
        target: Data,
        representation: Any,
        *,
        match_precision: bool = True,
    ) -> None:
        super().__init__(source, target, representation, match_precision=match_precision)
        self._models = models
        self._votes: dict[Domain, list[Any]] = {}

    def gap(self) -> tuple[float, Member]:
        on_source, on_target = (
            self._mismatches(domain, np.zeros(domain.size, np.int64))
            for domain in (self.source, self.target)
        )
        if len(classes := self.classes.values) > 2:
            raise ValueError(
                f"the H-divergence is for two classes, and the hypotheses predict {len(classes)}: "
                f"{classes[:8]}; use h_delta_h_divergence or disparity_discrepancy"
            )
        return self._largest(abs(on_source * self.target.size - on_target * self.source.size))

    def pair_gap(self) -> tuple[float, tuple[Member, Member]]:
        votes = [self._votes_on(domain) for domain in (self.source, self.target)]
        planes = max(len(own) for side in votes for own in side)
        source, target = (np.stack([_padded(own, planes) for own in side]) for side in votes)
        m, n, pairs = self.source.size, self.target.size, math.comb(len(self._models), 2)
        with progress.passes(pairs):
            gap, a, b = progress.run(_core.widest_disagreement, pairs, source, m, target, n)
        return gap / (m * n), (self._member(a), self._member(b))

    def disparity(self, predictions: Labelled) -> tuple[float, Member]:
        on_source, on_target = (self._mismatches(*item) for item in predictions.items())
        return self._largest(on_target * self.source.size - on_source * self.target.size)

    def least_disparity(self, model: Any) -> float:
        held = self.representation is None and any(model is member for member in self._models)
        return 0.0 if held else -1.0

    def least_error(self, labels: Labelled) -> tuple[float, Member]:
        errors = np.sum(
            [self._mismatches(d, codes) / d.size for d, codes in labels.items()], axis=0
        )
        return float(errors.min()), self._member(int(errors.argmin()))

    def error_limit(self, labels: Labelled, delta: float) -> float:
        _, best = self.least_error(labels)
        share = delta / (len(self._models) * len(labels))  # for each model on each domain
        return sum(
            deviations.upper_share(self._mismatches(domain, codes)[best.index], domain.size, share)
            for domain, codes in labels.items()
        )

    def gap_slack(self, delta: float) -> float:
        return deviations.hoeffding(self.nu, delta / (2 * len(self._models)))

    def pair_gap_slack(self, delta: float) -> float:
        return deviations.hoeffding(self.nu, delta / max(1, math.perm(len(self._models), 2)))

    def choice_slack(self, delta: float) -> float:
        return deviations.hoeffding(self.nu, delta / len(self._models))

    def vc_dim(self) -> int:
        return max(1, math.floor(math.log2(len(self._models))))

    def _votes_on(self, domain: Domain) -> list[Any]:
        """Return each model's predictions on the domain, packed as bits."""
        if domain not in self._votes:
            self._votes[domain] = [
                _packed(self.classes.of_model(f"hypotheses[{i}]", model, domain.seen, domain))
                for i, model in enumerate(self._models)
            ]
        return self._votes[domain]

    def _mismatches(self, domain: Domain, codes: Indices) -> Indices:
        """Return, for each model, on how many rows it predicts another class than these."""
        given, counts = _packed(codes), []
        for own in self._votes_on(domain):
            planes = max(len(own), len(given))
            differing = np.bitwise_or.reduce(_padded(own, planes) ^ _padded(given, planes))
            counts.append(np.count_nonzero(np.unpackbits(differing.view(np.uint8))))
        return np.array(counts, np.int64)

    def _largest(self, weights: Indices) -> tuple[float, Member]:
        """Return the largest of the models' gaps, which come multiplied by m n, and its model."""
        scale = self.source.size * self.target.size
        return int(weights.max()) / scale, self._member(int(weights.argmax()))

    def _member(self, index: int) -> Member:
        return Member(index=index, model=self._models[index], representation=self.representation)


def _packed(codes: Indices) -> Any:
    """Return the codes' bits as [plane, word], where plane p holds bit p of each code."""
    planes, run = max(1, int(codes.max()).bit_length()), 64 * _core.word_run
    bits = np.zeros((planes, math.ceil(len(codes) / run) * run), bool)  # the core reads whole runs
    for plane in range(planes):
        bits[plane, : len(codes)] = codes & (1 << plane)
    return np.packbits(bits, axis=1).view(np.uint64)


def _padded(packed: Any, planes: int) -> Any:
    """Return packed codes with planes of zeros added, to make up this many."""
    return packed if len(packed) == planes else np.pad(packed, [(0, planes - len(packed)), (0, 0)])
