"""What keeps a command safe, whoever made it."""
