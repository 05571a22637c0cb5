"""The farm on the map: its CRS, blocks and rows."""
