"""`firl spot`."""
