"""What the adapters for Ray, Spark and Beam share. Nothing here imports an engine."""
