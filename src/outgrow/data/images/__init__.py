"""Finding, hashing, decoding and cropping images, on disk, in an archive or in S3."""
