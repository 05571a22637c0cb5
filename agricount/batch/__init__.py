"""`batch`: detect and yield on each new flight of each farm, unattended."""
