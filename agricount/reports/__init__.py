"""Pages, maps, the mosaic and exports, and all their wording."""
