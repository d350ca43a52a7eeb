//! Tells a URL from a local path. A URL travels as a `Path`, and is taken apart only here.

use std::path::Path;

use crate::error::{Error, Result};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Scheme {
    S3,
    Hdfs,
}

/// The address of a remote file or folder. Nothing in it is percent-encoded.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Url<'a> {
    pub(crate) scheme: Scheme,
    /// The bucket or the name node. Empty for the default name node.
    pub(crate) authority: &'a str,
    /// Empty for the root. On S3 it is the key, or a folder's prefix if it ends with a slash. On
    /// HDFS it has no slash at either end.
    pub(crate) path: &'a str,
}

impl<'a> Url<'a> {
    /// `None` for a local path. No refusal shows the URL, which may hold a password.
    pub(crate) fn parse(path: &'a Path) -> Result<Option<Self>> {
        let Some(name) = scheme_of(path) else {
            return Ok(None);
        };
        let refusal =
            |why: &str| Error::usage(format!("cannot use a URL with the scheme '{name}': {why}"));
        let (scheme, feature, is_built) = match &*name.to_ascii_lowercase() {
            "s3" | "s3a" => (Scheme::S3, "s3", cfg!(feature = "s3")),
            "hdfs" => (Scheme::Hdfs, "hdfs", cfg!(feature = "hdfs")),
            _ => {
                return Err(refusal("only s3, s3a and hdfs are supported").with_hint(
                    "give a local path, or pipe the data in or out with the store's own command",
                ));
            }
        };
        if !is_built {
            return Err(refusal(&format!(
                "kway was built without its feature '{feature}'"
            )));
        }
        let text = path.to_str().ok_or_else(|| refusal("it is not UTF-8"))?;
        let rest = &text[name.len() + 1..];
        let (authority, rest) = match rest.strip_prefix("//") {
            Some(rest) => rest.split_once('/').unwrap_or((rest, "")),
            None => ("", rest),
        };
        let path = match scheme {
            Scheme::S3 if !is_name(authority) => {
                return Err(refusal("it does not start with a bucket's name").with_hint(
                    "write s3://BUCKET/KEY; keys and endpoints come from the AWS_ variables or a profile",
                ));
            }
            Scheme::Hdfs if !is_name_node(authority) => {
                return Err(
                    refusal("it does not start with a name node's address").with_hint(
                        "write hdfs://HOST:PORT/PATH or hdfs:///PATH, with no user or password",
                    ),
                );
            }
            // Any further slash is a part of the key.
            Scheme::S3 => rest,
            Scheme::Hdfs => rest.trim_matches('/'),
        };
        Ok(Some(Self {
            scheme,
            authority,
            path,
        }))
    }
}

fn is_name(text: &str) -> bool {
    let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b".-_".contains(&byte);
    text.starts_with(|c: char| c.is_ascii_alphanumeric()) && text.bytes().all(is_plain)
}

fn is_name_node(authority: &str) -> bool {
    let host = match authority.rsplit_once(':') {
        Some((host, port)) if port.parse::<u16>().is_ok() => host,
        _ => authority,
    };
    let bracketed = host.strip_prefix('[').and_then(|it| it.strip_suffix(']'));
    let is_address = bracketed.is_some_and(|it| it.parse::<std::net::Ipv6Addr>().is_ok());
    authority.is_empty() || is_name(host) || is_address
}

fn scheme_of(path: &Path) -> Option<&str> {
    let text = path.as_os_str().as_encoded_bytes();
    let is_scheme = |byte: &&u8| byte.is_ascii_alphanumeric() || b"+-.".contains(byte);
    let (scheme, rest) = text.split_at(text.iter().take_while(is_scheme).count());
    if !scheme.first().is_some_and(u8::is_ascii_alphabetic) || !rest.starts_with(b":/") {
        return None;
    }
    // Hadoop also writes `hdfs:/path`, which may just as well be in a folder of that name.
    if !rest.starts_with(b"://") && path.iter().next().is_some_and(|it| Path::new(it).is_dir()) {
        return None;
    }
    str::from_utf8(scheme).ok()
}

/// Whether `path` is a URL, of any scheme.
pub(crate) fn is_remote(path: &Path) -> bool {
    scheme_of(path).is_some()
}

/// Fails if `path` is a URL. The message has only its scheme, as the rest may hold a password.
pub(crate) fn refuse_url(path: &Path) -> Result<()> {
    let Some(scheme) = scheme_of(path) else {
        return Ok(());
    };
    let message =
        format!("cannot use a URL with the scheme '{scheme}' here: only a local path will do");
    Err(Error::usage(message).with_hint("only inputs and outputs can be in S3 or HDFS"))
}

#[cfg(all(test, feature = "s3", feature = "hdfs"))]
mod tests {
    use super::*;

    fn parts(text: &str) -> (&str, &str) {
        let url = Url::parse(Path::new(text)).unwrap().unwrap();
        (url.authority, url.path)
    }

    #[test]
    fn a_key_is_taken_as_it_is_written() {
        assert_eq!(parts("s3://b/a%20b+c?d#e"), ("b", "a%20b+c?d#e"));
        assert_eq!(parts("S3A://b"), ("b", ""));
        assert_eq!(parts("s3://b//x//"), ("b", "/x//"));
        assert_eq!(parts("hdfs:///a/b/"), ("", "a/b"));
        assert_eq!(parts("hdfs:/a"), ("", "a"));
        assert_eq!(parts("hdfs://[::1]:8020/a"), ("[::1]:8020", "a"));
        assert_eq!(Url::parse(Path::new("./s3://b")).unwrap(), None);
    }

    #[test]
    fn a_refusal_shows_no_password() {
        for url in [
            "s3a://id:hunter2@b/k",
            "s3://id:hunter2/x@b/k",
            "hdfs://me:hunter2@h/p",
            "ftp://me:hunter2@h",
        ] {
            let refusal = format!("{:?}", Url::parse(Path::new(url)).unwrap_err());
            assert!(
                refusal.contains("scheme") && !refusal.contains("hunter2"),
                "{refusal}"
            );
        }
    }
}
