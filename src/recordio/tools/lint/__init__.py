"""`recordio lint`: faults that would spoil training."""
