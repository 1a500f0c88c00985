"""One `Runner` implementation per inference library."""
