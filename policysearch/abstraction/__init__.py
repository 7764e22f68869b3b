"""K-MDPs (Ferrer-Mestres, Dietterich, Buffet and Chadès 2020): a model reduced to at most K states."""
