"""Images inside a zip file, a tar file or a Parquet dataset, read where they are and never unpacked to disk."""
