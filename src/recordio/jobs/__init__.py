"""`map_records`: resumable preprocessing jobs that write sharded output."""
