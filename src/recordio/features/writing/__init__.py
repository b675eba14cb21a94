"""From arrays and Python values to serialized Examples."""
