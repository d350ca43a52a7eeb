//! Hadoop's spelling of paths: plain ones on the job's file system, `file:` URIs, and remote URLs.

use std::env;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use crate::store::{Stores, is_remote};
use crate::{Error, Result};

use super::options::Options;
use super::settings::Settings;
use super::shown;

pub fn path_of(bytes: &[u8]) -> &Path {
    Path::new(OsStr::from_bytes(bytes))
}

/// Where a path with no scheme is. It is local unless the command line says otherwise.
#[derive(Default)]
pub struct FileSystem {
    /// Its scheme and authority, such as `hdfs://host:8020`.
    root: Option<String>,
}

impl FileSystem {
    pub fn new(options: &Options, settings: &Settings) -> Result<Self> {
        let given = options.all(&["fs", "dfs"]).next();
        let Some(name) = given.or(settings.name("fs.defaultFS")) else {
            return Ok(Self::default());
        };
        if name == "local" || name.as_bytes().starts_with(b"file:") {
            return Ok(Self::default());
        }
        Stores::default().of(Path::new(name))?;
        match name.to_str().and_then(|name| name.split_once("://")) {
            Some((scheme, rest)) => {
                let authority = rest.split('/').next().unwrap_or_default();
                Ok(Self {
                    root: Some(format!("{scheme}://{authority}")),
                })
            }
            None => Err(
                Error::usage(format!("'{}' names no file system", shown(name)))
                    .with_hint("write local, hdfs://HOST:PORT or s3a://BUCKET"),
            ),
        }
    }

    /// The local path or the URL that `text` stands for.
    pub fn locate(&self, text: &[u8]) -> Result<PathBuf> {
        let path = path_of(text);
        if text.is_empty() {
            return Err(Error::usage("a path is empty"));
        } else if let Some(rest) = strip_scheme(text, "file") {
            let rest = match rest.strip_prefix(b"//") {
                Some(rest) => rest.strip_prefix(b"localhost").unwrap_or(rest),
                None => rest,
            };
            return match rest.starts_with(b"/") {
                true => Ok(path_of(rest).into()),
                false => Err(Error::usage("a file: URI cannot name another host")),
            };
        }
        Stores::default().of(path)?;
        let Some(root) = &self.root else {
            return Ok(path.into());
        };
        let is_hdfs = strip_scheme(root.as_bytes(), "hdfs").is_some();
        let rest = match strip_scheme(text, "hdfs").filter(|_| is_hdfs) {
            // With no authority, it has the file system's.
            Some(rest @ [b'/', b'/', b'/', ..]) => &rest[2..],
            Some(rest) if !rest.starts_with(b"//") => rest,
            _ if is_remote(path) => return Ok(path.into()),
            _ => text,
        };
        let mut url = OsString::from(root);
        if !rest.starts_with(b"/") {
            url.push(home()?);
        }
        url.push(path_of(rest));
        Ok(url.into())
    }
}

/// What follows `scheme:`, if that is a slash and more.
fn strip_scheme<'a>(text: &'a [u8], scheme: &str) -> Option<&'a [u8]> {
    let (start, rest) = text.split_at_checked(scheme.len())?;
    (start.eq_ignore_ascii_case(scheme.as_bytes()) && rest.starts_with(b":/")).then(|| &rest[1..])
}

/// The folder that relative paths start from on a remote file system.
fn home() -> Result<String> {
    let names = ["HADOOP_USER_NAME", "USER", "LOGNAME"];
    match names.into_iter().find_map(|name| env::var(name).ok()) {
        Some(user) => Ok(format!("/user/{user}/")),
        None => Err(Error::usage("a relative path needs the user's name")
            .with_hint("set HADOOP_USER_NAME, or start the path with /")),
    }
}

/// What a folder holds, in name order.
pub fn entries(folder: &Path) -> Result<Vec<PathBuf>> {
    let listed = Stores::default().of(folder)?.list(folder);
    let mut entries = listed.map_err(|cause| Error::io("list", folder, cause))?;
    entries.sort();
    Ok(entries.iter().map(|(name, _)| folder.join(name)).collect())
}

#[cfg(all(test, feature = "s3", feature = "hdfs"))]
mod tests {
    use super::*;

    fn located(root: Option<&str>, text: &str) -> Option<String> {
        let root = root.map(String::from);
        let path = FileSystem { root }.locate(text.as_bytes());
        Some(path.ok()?.to_str()?.into())
    }

    #[test]
    fn file_uris_are_local() {
        for text in ["file:/a/b", "file:///a/b", "FILE://localhost/a/b"] {
            assert_eq!(located(Some("s3://b"), text).unwrap(), "/a/b");
        }
        for text in ["12:30.log", "/a/b", "hdfs:///a", "s3a://b/a"] {
            assert_eq!(located(None, text).unwrap(), text);
        }
        for text in ["gs://b/a", "file://host/a", ""] {
            assert_eq!(located(None, text), None, "{text}");
        }
    }

    #[test]
    fn a_path_with_no_authority_is_on_the_jobs_file_system() {
        for text in ["/a", "hdfs:/a", "hdfs:///a"] {
            assert_eq!(located(Some("hdfs://n:1"), text).unwrap(), "hdfs://n:1/a");
        }
        for text in ["hdfs://m/a", "s3://b/a"] {
            assert_eq!(located(Some("hdfs://n:1"), text).unwrap(), text);
        }
        assert_eq!(located(Some("s3://b"), "hdfs:///a").unwrap(), "hdfs:///a");
    }
}
