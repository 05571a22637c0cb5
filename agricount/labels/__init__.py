"""Labelled boxes and points. Each format is read and written in one place."""
