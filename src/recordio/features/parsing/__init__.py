"""From serialized Examples and feature specs to arrays."""
