//! The client's errors as one line each, without Java's stack traces.

use std::io::{Error, ErrorKind};

use hdfs_native::HdfsError;

use crate::error::printable;

pub(super) fn not_found() -> Error {
    Error::new(ErrorKind::NotFound, "No such file or directory")
}

/// `peer` is who was being spoken to, such as `the NameNode at HOST:PORT`.
pub(super) fn explain(error: HdfsError, peer: &str) -> Error {
    let (kind, reason) = match &error {
        HdfsError::FileNotFound(_) => return not_found(),
        HdfsError::AlreadyExists(text) => (ErrorKind::AlreadyExists, first_line(text)),
        HdfsError::PermissionDenied(text) if text.contains("(is not a directory)") => {
            return ErrorKind::NotADirectory.into();
        }
        HdfsError::PermissionDenied(text) => (ErrorKind::PermissionDenied, first_line(text)),
        HdfsError::RPCError(class, text) | HdfsError::FatalRPCError(class, text) => {
            match class.rsplit('.').next().unwrap_or_default() {
                "ParentNotDirectoryException" => return ErrorKind::NotADirectory.into(),
                "InvalidPathException" => (ErrorKind::InvalidFilename, NO_COLONS.into()),
                class => {
                    let (class, text) = (first_line(class), first_line(text));
                    (ErrorKind::Other, format!("{peer} says: {text} ({class})"))
                }
            }
        }
        HdfsError::IOError(cause) => {
            let cause = first_line(&cause.to_string());
            let reason = format!("the connection to {peer} failed: {cause}");
            (ErrorKind::Other, reason)
        }
        // What follows is a page about each of them.
        HdfsError::DataTransferError(text) if text.starts_with("All DataNodes failed") => {
            let reason = "no DataNode could give one of its blocks; `hdfs fsck` checks a file";
            (ErrorKind::Other, reason.into())
        }
        HdfsError::DataTransferError(text) if text.starts_with("All nodes failed") => (
            ErrorKind::Other,
            "no DataNode could store one of its blocks".into(),
        ),
        HdfsError::UnsupportedFeature(text) if text.contains("encryption zone") => {
            let reason = "files in an encryption zone are not supported";
            (ErrorKind::Unsupported, reason.into())
        }
        HdfsError::SASLError(_) | HdfsError::GSSAPIError(..) | HdfsError::NoSASLMechanism => {
            let cause = first_line(&error.to_string());
            let reason = format!("cannot log in to {peer}: {cause}; `kinit` gets a ticket");
            (ErrorKind::PermissionDenied, reason)
        }
        _ => (ErrorKind::Other, first_line(&error.to_string())),
    };
    Error::new(kind, reason)
}

pub(super) const NO_COLONS: &str = "HDFS allows no ':' in a name";

fn first_line(text: &str) -> String {
    printable(text.lines().next().unwrap_or_default().as_bytes())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stack_trace_is_left_out() {
        let class = "org.apache.hadoop.hdfs.server.namenode.SafeModeException";
        let error = HdfsError::RPCError(class.into(), "In safe mode.\n\tat org.apache".into());
        assert_eq!(
            explain(error, "the NameNode").to_string(),
            "the NameNode says: In safe mode. (SafeModeException)"
        );
    }
}
