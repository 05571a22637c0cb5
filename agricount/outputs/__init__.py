"""The files that users get: GeoPackages, CSV, mosaics and exports."""
