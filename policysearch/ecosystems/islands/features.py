"""What `priority` and `mlp` read of each island."""

import numpy as np

from policysearch.core.site_features import SiteFeatures, Weight, weights_on
from policysearch.ecosystems.islands.kernels import LIGHT, STRONG, Network
from policysearch.numerics.compute import Array

FEATURES = (
    *("base", "threat", "population", "ease", "exposure", "spread", "infested_share"),
    *("resistance", "payoff", "minor"),
)
WEIGHTS = {  # a search starts from treating infested islands in no particular order
    "treat_base": Weight("base", (LIGHT, STRONG), initial=1.0, low=0.0, high=2.5),
    **weights_on("treat", (LIGHT, STRONG), ["threat", "population", "ease", "exposure", "spread"]),
    **weights_on("strong", (STRONG,), ["base", "threat", "infested_share"]),
    # A treatment ties up its cost for years, so it pays to hold back where it would do little.
    "light_resistance": Weight("resistance", (LIGHT,), low=-5.0, high=0.0),
    "strong_payoff": Weight("payoff", (STRONG,), low=0.0, high=5.0),
    "strong_minor": Weight("minor", (STRONG,), low=-5.0, high=0.0),
}
WORDS = {
    "threat": "a high chance of infesting the mainland",
    "population": "many people",
    "ease": "being easy to clear",
    "exposure": "being quickly reinfested",
    "spread": "a threat that passes on through clear islands",
    "infested_share": "times when many islands are infested",
    "resistance": "a poor response to light treatment",
    "payoff": "a large threat that strong treatment can remove",
    "minor": "being a minor threat while other islands are infested",
}


def island_features(network: Network, population: Array) -> SiteFeatures:
    """The `FEATURES`, each from 0 to 1.

    - base: 1.
    - threat, population, ease: the chance that the island infests the mainland, its people, and the chance that a
      strong treatment clears it, each as a share of the largest among the islands.
    - exposure: how fast it is reinfested, against how fast it can be cleared.
    - spread: the threat that it passes on through islands that are still clear.
    - infested_share: the share of all islands that are infested.
    - resistance: how little a light treatment adds to the chance of clearing it: 0 where it adds most, 1 for nothing.
    - payoff: its threat times what a strong treatment adds to that chance, as a share of the largest.
    - minor: 1 less its threat while any other island is infested, and otherwise 0.
    """
    count = len(population)
    cleared = 1 - network.stay[-1]  # the chance that a strong treatment works
    unscaled = (np.ones(count), network.to_mainland, population, cleared)
    fixed = np.array([_as_shares(values) for values in unscaled])  # the features that no state changes
    between = network.between.astype(np.float32)
    from_source = network.from_source[:, None].astype(np.float32)
    clearing = np.maximum(cleared, 1e-6)[:, None].astype(np.float32)
    onward = network.between * network.to_mainland
    onward = (onward / (onward.sum(axis=1).max() or 1)).astype(np.float32)
    threat = fixed[FEATURES.index("threat")]
    light_gain, strong_gain = (network.stay[:2].mean(axis=0) - network.stay[2:]).clip(min=0)

    def compute(states: Array) -> Array:
        infested = states[:count].astype(np.float32)
        features = np.empty((len(FEATURES), *infested.shape), np.float32)
        features[: len(fixed)] = fixed[..., None]
        exposure, spread, infested_share, resistance, payoff, minor = features[len(fixed) :]
        arrivals = between @ infested + from_source
        exposure[:] = arrivals / (arrivals + clearing)
        spread[:] = onward @ (1 - infested)
        infested_share[:] = infested.mean(axis=0)
        resistance[:] = 1 - _as_shares(light_gain)[:, None]
        payoff[:] = _as_shares(threat * strong_gain)[:, None]
        minor[:] = (infested.sum(axis=0) > infested) * (1 - threat[:, None])
        return features

    return SiteFeatures(FEATURES, compute, WEIGHTS, words=WORDS)


def _as_shares(values: Array) -> Array:
    """Of the largest."""
    return values / (values.max() or 1)
