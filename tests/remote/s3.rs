//! Jobs that read and write a real S3 server.
