"""`firl view`."""
