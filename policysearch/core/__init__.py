"""The interfaces and small tools that every other layer builds on."""
