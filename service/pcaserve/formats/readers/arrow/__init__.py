"""What pyarrow reads: Arrow streams and Parquet."""
