"""Worlds: the built-in ones, their pieces, and scanned ground."""
