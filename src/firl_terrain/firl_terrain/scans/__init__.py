"""Maps from files: finished scans and meshes, as scanners and CAD programs save them."""
