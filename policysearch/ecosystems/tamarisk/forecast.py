"""What a plan is expected to leave in each reach, and where seeds would then take hold.

River policies score treatments by these quantities. They are means carried through the dynamics, so
they are cheap estimates and not exact expectations. Arguments are as in `kernels`.
"""

from typing import NamedTuple

import numpy as np

from policysearch.ecosystems.tamarisk.constants import DOWNSTREAM, FECUNDITY, UPSTREAM, reach_rates
from policysearch.ecosystems.tamarisk.dispersal import disperse, seed_rain
from policysearch.ecosystems.tamarisk.treatments import ERADICATE, PLANT, RESTORE
from policysearch.numerics.compute import ONE, ZERO, Array, kernel, one_minus_exp, wide_vectors


class Forecast(NamedTuple):
    """Arrays of shape (reaches, episodes)."""

    exposure: Array  # the chance that tamarisk from elsewhere takes a slot that is cleared here
    shelter: Array  # the chance that a native takes it
    risk: Array  # the chance that tamarisk, this reach's own too, takes a slot that is empty here
    spread: Array  # the seedlings in other reaches that one tamarisk here would be the parent of


@kernel
def forecast(states: Array, plan: Array, order: Array, below: Array, rates: Array) -> Forecast:
    wide_vectors()
    tamarisk, native = _expected_plants(states, plan, rates)
    exposure = seed_rain(tamarisk, order, below, rates)
    shelter = seed_rain(native, order, below, rates)
    risk = np.empty_like(exposure)
    openings = np.empty_like(exposure)
    _chances(tamarisk, native, rates, exposure, shelter, risk, openings)
    unweighted = np.ones_like(rates)[:, FECUNDITY]
    spread = disperse(openings, order, below, unweighted, rates[:, DOWNSTREAM], rates[:, UPSTREAM])
    for r in range(len(plan)):
        if rates[r, FECUNDITY] < 1:
            spread[r] *= rates[r, FECUNDITY]
    return Forecast(exposure, shelter, risk, spread)


@kernel
def _expected_plants(states: Array, plan: Array, rates: Array) -> tuple[Array, Array]:
    """The mean tamarisk and native counts after treatment and death."""
    wide_vectors()
    tamarisk = np.empty(plan.shape, np.float32)
    native = np.empty(plan.shape, np.float32)
    for r in range(len(plan)):
        rate = reach_rates(rates, r)
        for e in range(plan.shape[1]):
            invaded, grown = np.float32(states[r, e]), np.float32(states[len(plan) + r, e])
            treatment = plan[r, e]
            killed = rate.eradication if (treatment == ERADICATE) | (treatment == RESTORE) else rate.death
            sown = invaded * killed if treatment == RESTORE else ZERO
            sown = rate.slots - invaded - grown if treatment == PLANT else sown
            tamarisk[r, e] = invaded * (ONE - killed)
            native[r, e] = grown * (ONE - rate.death) + sown * rate.planting
    return tamarisk, native


@kernel
def _chances(
    tamarisk: Array, native: Array, rates: Array, exposure: Array, shelter: Array, risk: Array, openings: Array
) -> None:
    """Turn the seed rain from other reaches, which comes in `exposure` and `shelter`, into chances.

    `openings` is filled with the seedlings that one more unit of rain would give in each reach.
    """
    wide_vectors()
    tiny = np.float32(1e-30)
    for r in range(len(tamarisk)):
        rate = reach_rates(rates, r)
        neighbours = rate.fecundity * (rate.slots - ONE) / rate.slots  # an empty slot sheds no seeds
        for e in range(tamarisk.shape[1]):
            invaded, grown = tamarisk[r, e], native[r, e]
            arriving = rate.outside_tamarisk + rate.seeds * exposure[r, e]
            local = rate.outside_native + rate.seeds * (shelter[r, e] + neighbours * grown)
            weighted = rate.competition * (arriving + rate.seeds * neighbours * invaded)
            per_seed = one_minus_exp(arriving + local) / max(rate.competition * arriving + local, tiny)
            contested = ONE / (ONE + weighted + local)
            exposure[r, e] = per_seed * rate.competition * arriving
            shelter[r, e] = per_seed * local
            risk[r, e] = weighted * contested
            openings[r, e] = (rate.slots - invaded - grown) * rate.competition * rate.seeds * contested
