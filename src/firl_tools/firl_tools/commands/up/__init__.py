"""`firl up`."""
