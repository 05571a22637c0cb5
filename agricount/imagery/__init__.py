"""Photos, their tags, and rasters."""
