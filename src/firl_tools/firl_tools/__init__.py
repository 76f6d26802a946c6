"""The `firl` command and its plots."""
