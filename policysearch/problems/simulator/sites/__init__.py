"""A user's own network of sites: two tables and a step function. See docs/own-sites.md."""
