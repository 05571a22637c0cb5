"""Cameras, registration, depth and ownership. No torch, and no files.

Axes are east, north and up, in metres. docs/counting.md fixes the conventions.
"""
