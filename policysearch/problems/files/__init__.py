"""Readers for the files in which users keep their models."""
