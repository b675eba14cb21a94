"""The work behind the commands, as private functions that return data. Printing is left to `recordio.cli`."""
