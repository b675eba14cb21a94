"""`recordio inspect`: what a dataset holds, and code that reads it."""
