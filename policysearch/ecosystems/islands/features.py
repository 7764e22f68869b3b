"""What `priority` and `mlp` read of each island."""

import numpy as np

from policysearch.core.site_features import SiteFeatures, Weight, weights_on
from policysearch.ecosystems.islands.kernels import LIGHT, STRONG, Network
from policysearch.numerics.compute import Array

FEATURES = ("base", "threat", "population", "ease", "exposure", "spread", "infested_share")
WEIGHTS = {  # a search starts from treating infested islands in no particular order
    "treat_base": Weight("base", (LIGHT, STRONG), initial=1.0, low=0.0, high=2.5),
    **weights_on("treat", (LIGHT, STRONG), ["threat", "population", "ease", "exposure", "spread"]),
    **weights_on("strong", (STRONG,), ["base", "threat", "infested_share"]),
}


def island_features(network: Network, population: Array) -> SiteFeatures:
    """The `FEATURES`, each from 0 to 1.

    - base: 1.
    - threat, population, ease: the chance that the island infests the mainland, its people, and the chance that a
      strong treatment clears it, each as a share of the largest among the islands.
    - exposure: how fast it is reinfested, against how fast it can be cleared.
    - spread: the threat that it passes on through islands that are still clear.
    - infested_share: the share of all islands that are infested.
    """
    count = len(population)
    cleared = 1 - network.stay[-1]  # the chance that a strong treatment works
    unscaled = (np.ones(count), network.to_mainland, population, cleared)
    fixed = np.array([values / (values.max() or 1) for values in unscaled])  # the features that no state changes
    between = network.between.astype(np.float32)
    from_source = network.from_source[:, None].astype(np.float32)
    clearing = np.maximum(cleared, 1e-6)[:, None].astype(np.float32)
    onward = network.between * network.to_mainland
    onward = (onward / (onward.sum(axis=1).max() or 1)).astype(np.float32)

    def compute(states: Array) -> Array:
        infested = states[:count].astype(np.float32)
        features = np.empty((len(FEATURES), *infested.shape), np.float32)
        features[: len(fixed)] = fixed[..., None]
        exposure, spread, infested_share = features[len(fixed) :]
        arrivals = between @ infested + from_source
        exposure[:] = arrivals / (arrivals + clearing)
        spread[:] = onward @ (1 - infested)
        infested_share[:] = infested.mean(axis=0)
        return features

    return SiteFeatures(FEATURES, compute, WEIGHTS)
