"""The tiger mosquito on a network of islands, after Péron et al. (2017). See docs/case-studies.md."""
