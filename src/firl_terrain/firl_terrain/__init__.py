"""The elevation map, and the Finsler cost field over it."""
