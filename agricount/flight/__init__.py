"""A flight's photos: their tags, lenses, geo and control files, and which are usable."""
