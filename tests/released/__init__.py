"""Files as release 0.1.0 stored them. No later release may write them again.

out.gpkg is a rendered flight of four photos in two blocks, in which some points were then deleted
and one was added. out.yield.csv is what `yield` made of it. untrained.npy is what the tiny network
in untrained.safetensors gave for one tile.

samples.csv is the survey's sheet of plots, filled in with made-up counts. It gave sampled.yield.csv
and out.calibration.toml, which in turn gave carried.yield.csv. weighed_together.calibration.toml
came of made-up weights for ripe and green fruit together.
"""
