"""From pixels to boxes: tiles, engines, Cluster-NMF and model files."""
