"""Trained gaits and policies, beside their baselines."""
