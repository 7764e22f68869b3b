"""The kinds of model that users bring: tables, simulators, networks of sites and Gymnasium environments."""
