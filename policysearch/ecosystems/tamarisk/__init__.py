"""Tamarisk invading a river network."""
