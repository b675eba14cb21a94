"""Finding, opening and creating files, local or remote. Nothing here knows the record format."""
