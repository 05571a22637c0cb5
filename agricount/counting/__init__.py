"""`detect`: from photos or an orthomosaic to each fruit, counted once."""
