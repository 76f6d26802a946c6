"""The physical Spot: the drivers, what must hold for it to walk."""
