"""`firl bench robots`: others' robots and gaits, through the whole stack."""
