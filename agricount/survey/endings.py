"""The names of the files that stand beside a survey's GeoPackage."""

from enum import StrEnum


class Ending(StrEnum):
    """What takes the place of `.gpkg`, as in `survey.with_suffix(Ending.REPORT)`."""

    COUNTS = ".csv"
    CLUSTER_COUNTS = ".clusters.csv"
    YIELD_TABLE = ".yield.csv"
    YIELD_LAYERS = ".yield.gpkg"
    YIELD_RASTER = ".yield.tif"
    ROWS_TABLE = ".rows.csv"
    REPORT = ".html"
    CALIBRATION = ".calibration.toml"
    PLOT_CARDS = ".plots.html"
    PLOT_SHEET = ".plots.csv"
    PLOT_LAYERS = ".plots.gpkg"
    PLOT_PLACES = ".plots.kml"
    PLOT_WAYPOINTS = ".plots.gpx"


# People have worked in the field from these, so no run can make them again.
PLOT_FILES = {ending for ending in Ending if ending.startswith(".plots.")}
