"""Class probabilities, calibrated by a temperature and a bias for each class."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax, softmax

from shiftgauge._base.types import Doubles

_LEAST_PROBABILITY = 1e-6


class Scaling(NamedTuple):
    """Holds a factor for the log probabilities, and a term to add for each class."""

    factor: float
    biases: Doubles

    def applied(self, probabilities: Doubles) -> Doubles:
        """Return the calibrated probabilities."""
        return softmax(self.factor * _logs(probabilities) + self.biases, axis=1)


def scaling(probabilities: Doubles, outcomes: Doubles) -> Scaling:
    """Return the likeliest scaling, if each row of `outcomes` has a 1 in its class's column.

    A mild pull towards no change keeps it finite when the classes are perfectly separated.
    """
    logs = _logs(probabilities)
    unchanged = np.append(1.0, np.zeros(probabilities.shape[1]))

    def loss(parameters: Doubles) -> tuple[float, Doubles]:
        scaled = log_softmax(parameters[0] * logs + parameters[1:], axis=1)
        excess, moved = np.exp(scaled) - outcomes, parameters - unchanged
        gradient = np.append((excess * logs).sum(), excess.sum(axis=0)) + moved
        return moved @ moved / 2 - (outcomes * scaled).sum(), gradient

    found = minimize(loss, unchanged, jac=True, method="L-BFGS-B", tol=1e-7).x
    return Scaling(float(found[0]), found[1:])


def _logs(probabilities: Doubles) -> Doubles:
    return np.log(np.maximum(probabilities, _LEAST_PROBABILITY))
