"""`recordio view`: records drawn on a contact sheet."""
