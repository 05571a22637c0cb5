"""A survey's GeoPackage: its schema, and how it is read, written and published."""
