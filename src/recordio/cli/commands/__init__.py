"""The commands' arguments, help and output. The work is done in `recordio.tools`."""
