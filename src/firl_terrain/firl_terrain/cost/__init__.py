"""The cost field: where the body may stand, and what each motion costs."""
