"""Choose the network's settings by multi-step error on held-out origins."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from rbfcast.arrays import Vector
from rbfcast.engine.iterated.denoising import Denoiser
from rbfcast.engine.iterated.holdout import Holdout, log_error
from rbfcast.engine.iterated.recurrence import Recurrence
from rbfcast.engine.iterated.training import Design, Trainer, with_set

SEARCH_CENTERS, FINAL_CENTERS = 240, 1300
MAX_TRIALS = 14
N_ORIGINS = 24
FIRST_PENALTIES = 10.0 ** np.arange(-22, 1, 2)
PENALTY_MOVES = 30.0 ** np.arange(-2, 3)
GROWTH_MOVES = 100.0 ** np.arange(-3, 1)
GAIN = 0.01
LOG = None


@dataclass(frozen=True)
class Trial:
    """A way to fit, scored with each fold held out.

    Attributes
    ----------
    held
        The fit that left out each fold.
    refit
        Returns the same fit on all the data.
    """

    design: Design
    penalty: float
    score: float
    held: list[Recurrence]
    refit: Callable[[], Recurrence]


class Search:
    """A hill climb over designs, scored ``h`` steps ahead."""

    def __init__(self, holdout: Holdout, options: list[tuple[int, ...]], h: int, first: int) -> None:
        self.holdout, self.options, self.h = holdout, options, h
        n_centers = min(SEARCH_CENTERS, len(holdout.rows))
        start = Design(options[first], n_centers)
        if holdout.n_dims > 1:
            start = replace(start, width=0.9, taper=4.0)
        self.tried = {start}
        self.best = self._try(start, FIRST_PENALTIES)

    def climb(self) -> None:
        improved = True
        while improved:
            improved = False
            for moves in self._moves():
                for move in moves:
                    if self._follow(move):
                        improved = True
                        break

    def _follow(self, move) -> bool:
        start = self.best
        while len(self.tried) < MAX_TRIALS:
            design = move(self.best.design)
            if design in self.tried:
                break
            self.tried.add(design)
            if not self._adopt(self._try(design, self.best.penalty * PENALTY_MOVES)):
                break
        return self.best is not start

    def _moves(self):
        def lags(step):
            def move(design):
                at = np.clip(self.options.index(design.lags) + step, 0, len(self.options) - 1)
                return replace(design, lags=self.options[at])
            return move

        def scale(name, factor):
            return lambda design: replace(design, **{name: round(getattr(design, name) * factor, 9)})

        yield lags(1), lags(-1)
        yield scale("width", 1.6), scale("width", 1 / 1.6)
        yield (lambda d: replace(d, n_centers=d.n_centers // 3 + 1),)
        if len(self.best.design.lags) > 1:
            yield scale("fade", 0.2), lambda d: replace(d, fade=1.0)
        if self.holdout.batch.regressors.size:
            yield scale("regressor_weight", 2.5), scale("regressor_weight", 0.4)

    def grow(self) -> bool:
        best = self.best
        if best.design.n_centers < min(SEARCH_CENTERS, len(self.holdout.rows)):
            return False
        design = replace(best.design, n_centers=FINAL_CENTERS)
        self._adopt(self._try(design, best.penalty * GROWTH_MOVES, best.held[-1]))
        return self.best.score < best.score - 0.5

    def denoise(self) -> None:
        holdout, best = self.holdout, self.best
        denoiser = Denoiser(holdout, 1, best.held[-1])
        held = [denoiser.fit(fold) for fold in holdout.folds]
        score = log_error(holdout.errors(held, N_ORIGINS, self.h))[0]
        if LOG: LOG("denoise", score)
        self._adopt(replace(best, score=score, held=held, refit=lambda: denoiser.fit(None)))

    def _adopt(self, trial: Trial) -> bool:
        if better := trial.score < self.best.score - GAIN:
            self.best = trial
        return better

    def _try(
        self, design: Design, penalties: Vector, guide: Recurrence | None = None
    ) -> Trial:
        trainer = Trainer(self.holdout, design, guide)
        sets = [trainer.fit(fold, penalties) for fold in self.holdout.folds]
        scores = log_error(self.holdout.errors(sets, N_ORIGINS, self.h))
        best = len(scores) - 1 - int(scores[::-1].argmin())
        if LOG: LOG(design.lags[0], *list(vars(design).values())[1:5], "%.0e" % penalties[best], scores.round(2))

        def refit() -> Recurrence:
            return with_set(trainer.fit(None, penalties[best : best + 1]), 0)

        held = [with_set(recurrence, best) for recurrence in sets]
        return Trial(design, penalties[best], scores[best], held, refit)
