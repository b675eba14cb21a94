"""Worker threads and processes, and mapping a function over them in order."""
