"""Steps that improve a draft, each named as in the literature."""
