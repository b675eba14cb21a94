"""Making records from CSV, JSON Lines and Parquet files. These modules need pyarrow."""
