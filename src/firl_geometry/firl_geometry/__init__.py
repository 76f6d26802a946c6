"""SE(2), velocity envelopes, Finsler metrics, geodesics and CVaR."""
