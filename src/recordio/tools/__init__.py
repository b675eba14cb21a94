"""What the commands do, as functions that return data. Nothing here is public, and nothing here prints."""
