"""`firl train`."""
