"""Pixels and rasters."""
