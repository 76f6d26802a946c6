"""Flow matching on geodesics: the data, the network and its training."""
