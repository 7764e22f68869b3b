"""Tamarisk invading a river network, after Dietterich, Taleghan and Crowley. See docs/tamarisk.md."""

from policysearch.ecosystems.tamarisk.lookahead import Lookahead
from policysearch.ecosystems.tamarisk.model import Tamarisk
from policysearch.ecosystems.tamarisk.river import River

__all__ = ["Lookahead", "River", "Tamarisk"]
