"""What a plan is expected to leave in each reach, and where seeds would then take hold.

River policies score treatments by these quantities. They are means carried through the dynamics, so
they are cheap estimates and not exact expectations.
"""

from typing import NamedTuple

import numpy as np

from policysearch.ecosystems.tamarisk.kernels import (
    ERADICATE,
    PLANT,
    RESTORE,
    Rates,
    disperse,
)
from policysearch.numerics.compute import ONE, ZERO, Array, kernel, one_minus_exp, wide_vectors


class Forecast(NamedTuple):
    """Arrays of shape (reaches, episodes)."""

    exposure: Array  # the chance that tamarisk from elsewhere takes a slot that is cleared here
    shelter: Array  # the chance that a native takes it
    risk: Array  # the chance that tamarisk, this reach's own too, takes a slot that is empty here
    spread: Array  # the seedlings in other reaches that one tamarisk here would be the parent of


@kernel
def expected_plants(states: Array, plan: Array, rates: Rates) -> tuple[Array, Array]:
    """The mean tamarisk and native counts after treatment and death."""
    wide_vectors()
    tamarisk, native = np.empty(plan.shape, np.float32), np.empty(plan.shape, np.float32)
    for r in range(len(plan)):
        for e in range(plan.shape[1]):
            invaded, grown, treatment = np.float32(states[r, e]), np.float32(states[len(plan) + r, e]), plan[r, e]
            killed = rates.eradication if (treatment == ERADICATE) | (treatment == RESTORE) else rates.death
            sown = invaded * killed if treatment == RESTORE else ZERO
            sown = rates.slots - invaded - grown if treatment == PLANT else sown
            tamarisk[r, e] = invaded * (ONE - killed)
            native[r, e] = grown * (ONE - rates.death) + sown * rates.planting
    return tamarisk, native


@kernel
def outlook(states: Array, plan: Array, order: Array, below: Array, rates: Rates) -> Forecast:
    wide_vectors()
    tamarisk, native = expected_plants(states, plan, rates)
    exposure = disperse(tamarisk, order, below, rates.upstream, rates.downstream)
    shelter = disperse(native, order, below, rates.upstream, rates.downstream)
    risk, openings = np.empty_like(exposure), np.empty_like(exposure)
    _chances(tamarisk.ravel(), native.ravel(), rates, exposure.ravel(), shelter.ravel(), risk.ravel(), openings.ravel())
    return Forecast(exposure, shelter, risk, disperse(openings, order, below, rates.downstream, rates.upstream))


@kernel
def _chances(
    tamarisk: Array, native: Array, rates: Rates, exposure: Array, shelter: Array, risk: Array, openings: Array
) -> None:
    """Turn the seed rain from other reaches, which comes in `exposure` and `shelter`, into chances."""
    wide_vectors()
    neighbours, tiny = (rates.slots - ONE) / rates.slots, np.float32(1e-30)  # an empty slot sheds no seeds
    for i in range(len(tamarisk)):
        arriving = rates.outside_tamarisk + rates.seeds * exposure[i]
        local = rates.outside_native + rates.seeds * (shelter[i] + neighbours * native[i])
        weighted = rates.competition * (arriving + rates.seeds * neighbours * tamarisk[i])
        per_seed = one_minus_exp(arriving + local) / max(rates.competition * arriving + local, tiny)
        contested = ONE / (ONE + weighted + local)
        exposure[i], shelter[i] = per_seed * rates.competition * arriving, per_seed * local
        risk[i] = weighted * contested
        openings[i] = (rates.slots - tamarisk[i] - native[i]) * rates.competition * rates.seeds * contested
