"""`recordio demo`: a small detection dataset, written, decoded and drawn."""
