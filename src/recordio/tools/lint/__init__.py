"""`recordio lint`: finds the faults in a dataset that would stop or mislead training."""
