"""Near-optimal, explainable policies for managing ecosystems."""
