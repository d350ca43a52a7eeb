//! S3, as far as it can be tested without a real server.
