"""`firl envelope`."""
