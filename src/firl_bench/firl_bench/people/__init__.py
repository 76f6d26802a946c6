"""Benchmarks among people."""
