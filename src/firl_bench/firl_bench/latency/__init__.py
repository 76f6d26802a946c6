"""`firl bench latency`: how long users wait."""
