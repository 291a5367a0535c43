"""Supervised training of Gaussian units: centers, widths, weights and input scales."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import minimize

from rbfcast.arrays import Matrix, Vector
from rbfcast.network import hybrid
from rbfcast.network.basis import Basis, Network
from rbfcast.network.penalty import draw_pilot, fit_output, try_basis
from rbfcast.network.samples import Samples
from rbfcast.network.solver import RidgePath, gram_factor
from rbfcast.parallel import one_blas_thread, row_blocks

# Widths and scales stay within e^this of their start, and so stay finite.
MAX_LOG_CHANGE = 15.0
# Training stops after this many iterations with no better validation error.
PATIENCE = 40
# Gradient descent lengthens its step after a success and shortens it until the
# cost falls, giving up at the shortest.
LONGER, SHORTER, SHORTEST = 1.2, 0.5, 1e-14
# Past steps from which L-BFGS estimates the curvature.
MEMORY = 30
# The default number of units is the square root of the rows, within this range.
FEWEST_CENTERS, MOST_CENTERS = 10, 40
# The hidden layer is trained on this many rows a parameter, and no fewer than this.
ROWS_PER_PARAMETER, MIN_ROWS = 20, 10_000
# Fewer held-out rows than this say too little to be worth losing.
MIN_HELD_ROWS = 3
# The default penalty is this times the noise's share of the variance, over the
# rows: a few noisy rows need a firm one. This many rows show noise-free data.
NOISE_PENALTY, NOISE_ROWS = 10.0, 100
# A row's least penalty, which keeps the Gram matrix safe.
MIN_PENALTY = 1e-13
# A start with units so wide that their weights must cancel is hard to leave.
START_MIN_SHARE = 1e-5


@dataclass(frozen=True)
class Plan:
    """The checked parameters of ``GradientRBFRegressor``, with the same meanings."""

    n_centers: int | None
    init: str
    optimizer: str
    learn_scale: bool
    alpha: float | None
    max_iter: int
    validation_fraction: float


@dataclass(frozen=True)
class Objective:
    """The cost ``(sum of weighted squared errors + alpha |unit weights|^2) / n``.

    The hidden layer is a vector of changes to ``start``: shifts of the centers in
    scaled inputs, then logs of the factors on the widths and on the scales. A
    width is therefore positive whatever the optimizer does.
    """

    start: Basis
    samples: Samples
    alpha: float
    learn_scale: bool

    @property
    def size(self) -> int:
        """The length of the hidden layer's vector."""
        n_centers, n_inputs = self.start.centers.shape
        return n_centers * (n_inputs + 1) + n_inputs * self.learn_scale

    def basis(self, hidden: Vector) -> Basis:
        start, n_centers = self.start, len(self.start.centers)
        shifts, logs = np.split(hidden, [start.centers.size])
        factors = np.exp(logs.clip(-MAX_LOG_CHANGE, MAX_LOG_CHANGE))
        scale = np.asarray(start.scale)
        return replace(
            start,
            centers=start.centers + shifts.reshape(n_centers, -1) * scale,
            widths=start.widths * factors[:n_centers],
            scale=scale * (factors[n_centers:] if self.learn_scale else 1),
        )

    def solved(self, hidden: Vector) -> Network:
        """Return the network with the best weights for a hidden layer."""
        basis = self.basis(hidden)
        factor = gram_factor(basis, *self.samples.arrays)
        path = RidgePath.of(factor, self.samples.targets.shape[1], basis.n_tail)
        return Network(basis, path.weights(self.alpha))

    def gradient(self, network: Network) -> tuple[float, Vector, Matrix]:
        """Return the cost and its gradients in the hidden vector and in the weights."""
        basis, weights = network.basis, network.weights
        cost, by_weights, moments = self._sums(network)
        # With z a scaled input and c a scaled center, every derivative is a sum of
        # sensitivity * (z - c) or sensitivity * (z - c)^2 over the rows.
        totals, firsts, seconds = np.hsplit(moments, [1, 1 + basis.centers.shape[1]])
        centers = basis.standardize(basis.centers)
        precision = np.reshape(basis.widths, (-1, 1)) ** -2
        pulls = (firsts - totals * centers) * precision
        spreads = (seconds - firsts * centers) * precision - pulls * centers
        by_centers = pulls * np.asarray(self.start.scale) / np.asarray(basis.scale)
        parts = [by_centers.ravel(), spreads.sum(axis=1), spreads.sum(axis=0)]
        by_weights[1:] += self.alpha * weights[1:]
        cost += self.alpha * np.sum(weights[1:] ** 2)
        total = self.samples.weights.sum()
        by_hidden = np.concatenate(parts)[: self.size]
        return cost / total, 2 * by_hidden / total, 2 * by_weights / total

    def _sums(self, network: Network) -> tuple[float, Matrix, Matrix]:
        """Sum over rows: squared error, design * error, sensitivity * [1, z, z^2]."""
        basis, weights = network.basis, network.weights
        cost, by_weights = 0.0, np.zeros_like(weights)
        moments = np.zeros((len(basis.centers), 1 + 2 * basis.centers.shape[1]))
        for rows in row_blocks(len(self.samples), basis.n_columns):
            block = self.samples[rows]
            design, z = basis.design(block.inputs), basis.standardize(block.inputs)
            errors = design @ weights - block.targets
            weighted = errors * block.weights[:, None]
            cost += float(np.vdot(weighted, errors))
            by_weights += design.T @ weighted
            sensitivity = np.dot(weights[1:], weighted.T) * design[:, 1:].T
            moments += sensitivity @ np.column_stack([np.ones(len(z)), z, z**2])
        return cost, by_weights, moments


# Called with the network and its cost after each iteration; True stops training.
Observer = Callable[[Network, float], bool]


def lbfgs(objective: Objective, first: Network, max_iter: int, stop: Observer) -> None:
    """Train by L-BFGS, with the weights at their optimum at every evaluation.

    That is variable projection, which needs far fewer iterations than treating
    the weights like the other parameters.
    """
    network, cost = first, np.inf

    def log_cost(hidden: Vector) -> tuple[float, Vector]:
        nonlocal network, cost
        network = objective.solved(hidden)
        cost, by_hidden, _ = objective.gradient(network)
        # On a log scale, the tolerances mean the same at any size of error.
        floored = cost + np.finfo(float).eps ** 2
        return np.log(floored), by_hidden / floored

    def after_iteration(intermediate_result: object) -> None:
        if stop(network, cost):
            raise StopIteration

    minimize(
        log_cost,
        np.zeros(objective.size),
        method="L-BFGS-B",
        jac=True,
        callback=after_iteration,
        options={"maxiter": max_iter, "maxcor": MEMORY, "ftol": 1e-7},
    )


def descend(
    objective: Objective, first: Network, max_iter: int, stop: Observer
) -> None:
    """Train by plain gradient descent, taking only steps that lower the cost."""
    hidden, network, step = np.zeros(objective.size), first, 1.0
    cost, by_hidden, by_weights = objective.gradient(network)
    for _ in range(max_iter):
        while True:
            moved = hidden - step * by_hidden
            trial = Network(objective.basis(moved), network.weights - step * by_weights)
            outcome = objective.gradient(trial)
            if outcome[0] < cost:
                break
            step *= SHORTER
            if step < SHORTEST:
                return
        hidden, network, step = moved, trial, step * LONGER
        cost, by_hidden, by_weights = outcome
        if stop(network, cost):
            return


OPTIMIZERS = {"lbfgs": lbfgs, "gd": descend}


def fit_gradient(
    samples: Samples, plan: Plan, rng: np.random.Generator
) -> tuple[Network, Vector]:
    """Return the network, and the cost at the start and after each iteration."""
    samples, restore = samples.standardized()
    default = np.clip(int(np.sqrt(len(samples))), FEWEST_CENTERS, MOST_CENTERS)
    recipe = hybrid.Recipe(plan.n_centers or default)
    if plan.init == "random":
        recipe = replace(recipe, centers="random")
    start = hybrid.choose_basis(samples, recipe, rng, START_MIN_SHARE)
    rows = samples.sample(max(ROWS_PER_PARAMETER * start.centers.size, MIN_ROWS), rng)
    held = rows.split(plan.validation_fraction, rng)
    held &= held.sum() >= MIN_HELD_ROWS
    alpha = _default_penalty(start, rows, rng) if plan.alpha is None else plan.alpha
    # A given penalty is meant for all the rows; the default is made for the sample.
    share = 1 if plan.alpha is None else rows.weights.sum() / samples.weights.sum()
    objective = Objective(start, rows[~held], alpha * share, plan.learn_scale)
    if plan.init == "random":
        shape = start.n_columns, samples.targets.shape[1]
        first = Network(start, rng.normal(size=shape) / start.n_columns)
    else:
        first = objective.solved(np.zeros(objective.size))
    with one_blas_thread():
        basis, costs = _train(objective, first, rows[held], plan)
    return restore(fit_output(basis, samples, alpha, rng)[0]), costs


def _default_penalty(start: Basis, samples: Samples, rng: np.random.Generator) -> float:
    """Return a penalty that follows the noise, as two hybrid fits bound it."""
    few = samples.sample(NOISE_ROWS, rng)
    roomy = hybrid.choose_basis(few, hybrid.Recipe(degree=1), rng)
    pilot = draw_pilot(start, samples, rng)
    noise = min(try_basis(start, pilot, "auto"), try_basis(roomy, few, "auto"), 1)
    # The errors grow with the weights, but one heavy row should not stiffen the rest.
    typical = samples.weights.clip(max=samples.max_held_weight).mean()
    penalty = NOISE_PENALTY * noise * typical / len(samples)
    return float(max(penalty, MIN_PENALTY * samples.weights.sum()))


def _train(
    objective: Objective, first: Network, held: Samples, plan: Plan
) -> tuple[Basis, Vector]:
    """Return the best hidden layer, and the cost at the start and after each iteration.

    The best has the least error on ``held`` or, with no such rows, is the last.
    """
    costs: list[float] = []
    best, best_count, least = first, 0, np.inf

    def stop(network: Network, cost: float) -> bool:
        nonlocal best, best_count, least
        costs.append(cost)
        misses = network.predict(held.inputs) - held.targets
        error = held.weights @ np.vecdot(misses, misses)
        if error <= least:
            best, best_count, least = network, len(costs), error
        return len(costs) - best_count >= PATIENCE

    stop(first, objective.gradient(first)[0])
    OPTIMIZERS[plan.optimizer](objective, first, plan.max_iter, stop)
    return best.basis, np.array(costs)
