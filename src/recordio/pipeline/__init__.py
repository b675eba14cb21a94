"""Feeding training and jobs: random access, ordering, parallel workers and resuming."""
