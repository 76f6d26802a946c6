"""`firl site`."""
