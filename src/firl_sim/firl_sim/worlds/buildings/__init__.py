"""Seeded buildings and yards, for judging the stack on places that nobody drew for it."""
