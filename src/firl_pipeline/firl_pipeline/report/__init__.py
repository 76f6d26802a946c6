"""report.html: one file that needs no network, for every run and replay."""
