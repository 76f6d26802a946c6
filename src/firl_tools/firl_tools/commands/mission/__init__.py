"""`firl mission`, `firl go` and `firl place`, which talk to running nodes."""
