"""Envelope identification."""
