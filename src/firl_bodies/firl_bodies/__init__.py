"""Finsler planning for any body: give its velocity envelope, and get least-time paths."""
