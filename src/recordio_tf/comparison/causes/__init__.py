"""Finding out why a field differs, by reproducing the candidate's values with each of the usual causes."""
