"""Pages that sum up a sweep. A config names one under `report`, and it is given the sweep's run folders."""
