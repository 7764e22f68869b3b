"""Models of ecosystems, and readers for the files that hold them."""
