"""`firl bench site`."""
