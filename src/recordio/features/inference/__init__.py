"""Working out feature specs from the records themselves."""
