"""`advise`: this year's work plan for a surveyed state."""
