"""`recordio export`: records as tables or image files."""
