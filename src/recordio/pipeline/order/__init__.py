"""Which records a shard reads in an epoch, and in what order."""
