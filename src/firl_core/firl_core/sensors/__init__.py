"""Range data as clouds."""
