"""One file for each kind of sample. `registry` lists them."""
