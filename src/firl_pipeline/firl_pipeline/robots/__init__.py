"""Descriptions of robots. Those that are built in lie here."""
