//! What a server's error means, in words of our own.
//!
//! A server's words are never shown, because they may echo the request with its session token.

use std::io::{self, ErrorKind};

use http::StatusCode;
use reqsign_aws_v4::Credential;

use super::xml;

const LONGEST_CODE: usize = 48;

pub(super) struct Refusal {
    status: StatusCode,
    /// Such as `NoSuchKey`. Empty if the answer has none, as that to a `HEAD` never does.
    code: String,
    is_signed: bool,
}

impl Refusal {
    /// `keys` are those that signed the request.
    pub(super) fn new(status: StatusCode, body: &[u8], keys: Option<&Credential>) -> Self {
        let code = xml::read(body, "Error", |error| {
            Ok(xml::text(error, "Code").to_owned())
        });
        let secrets = keys
            .iter()
            .flat_map(|it| it.session_token.iter().chain([&it.secret_access_key]));
        let code = code.ok().filter(|code| {
            code.len() <= LONGEST_CODE
                && code.bytes().all(|byte| byte.is_ascii_alphanumeric())
                && !secrets.into_iter().any(|secret| code.contains(secret))
        });
        Self {
            status,
            code: code.unwrap_or_default(),
            is_signed: keys.is_some(),
        }
    }

    /// Whether the same request may well succeed later.
    pub(super) fn is_passing(&self) -> bool {
        let codes = [
            "InternalError",
            "SlowDown",
            "RequestTimeout",
            "OperationAborted",
            "IncompleteBody",
        ];
        matches!(self.status.as_u16(), 408 | 429 | 500 | 502..=504) || codes.contains(&&*self.code)
    }

    pub(super) fn into_error(self) -> io::Error {
        let (kind, meaning) = match (self.status.as_u16(), &*self.code) {
            (_, "NoSuchBucket") => (ErrorKind::Other, "there is no such bucket"),
            (_, "NoSuchUpload") => (ErrorKind::NotFound, "the upload has been aborted"),
            (404, _) => (ErrorKind::NotFound, "there is no such object"),
            (_, "KeyTooLongError") => (ErrorKind::InvalidInput, "the key is too long"),
            (416, _) => (ErrorKind::InvalidInput, "the object is shorter than that"),
            (_, "InvalidObjectState") => (
                ErrorKind::Other,
                "it is archived, and must be restored first",
            ),
            (_, "SignatureDoesNotMatch") => (
                ErrorKind::Other,
                "the signature was refused; check the secret key",
            ),
            (_, "InvalidAccessKeyId") => (
                ErrorKind::Other,
                "the server does not know these credentials",
            ),
            (_, "ExpiredToken" | "InvalidToken" | "TokenRefreshRequired") => (
                ErrorKind::Other,
                "the credentials' session token is no longer good",
            ),
            (_, "RequestTimeTooSkewed") => (ErrorKind::Other, "this machine's clock is wrong"),
            (401 | 403, _) if !self.is_signed => (
                ErrorKind::PermissionDenied,
                "access is denied, and no credentials were found; set AWS_PROFILE, or AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY",
            ),
            (401 | 403, _) => (
                ErrorKind::PermissionDenied,
                "access is denied to these credentials",
            ),
            (300..=399, _) | (_, "AuthorizationHeaderMalformed") => (
                ErrorKind::Other,
                "the bucket is elsewhere; check AWS_REGION and the endpoint",
            ),
            _ if self.is_passing() => (
                ErrorKind::Other,
                "the server keeps failing; try again later",
            ),
            _ => (ErrorKind::Other, "the server refused"),
        };
        let answer = format!("HTTP {} {}", self.status.as_u16(), self.code);
        io::Error::new(kind, format!("{meaning} ({})", answer.trim_end()))
    }
}
