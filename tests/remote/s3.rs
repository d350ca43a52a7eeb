//! Jobs that read and write a real S3 server, which has the bucket `test`.

mod faults;
mod jobs;
mod proxy;
#[allow(dead_code)]
#[path = "../suite/s3/server.rs"]
mod server;

use std::env;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use crate::harness::Scratch;

/// A local folder, and a folder in the bucket, that are one test's own.
struct Place {
    scratch: Scratch,
    /// The folder in the bucket.
    name: String,
    /// Where kway is sent.
    endpoint: String,
}

/// The server, which is never one of the user's own.
fn endpoint() -> String {
    let endpoint = env::var("AWS_ENDPOINT_URL").unwrap_or_default();
    let is_ours = endpoint.starts_with("http://127.0.0.1:")
        && env::var("AWS_ACCESS_KEY_ID").is_ok_and(|it| it == "testkey")
        && env::var_os("AWS_ENDPOINT_URL_S3").is_none()
        && env::var_os("AWS_IGNORE_CONFIGURED_ENDPOINT_URLS").is_none();
    assert!(is_ours, "run these tests through tests/servers");
    endpoint
}

impl Place {
    fn new() -> Self {
        static MADE: AtomicUsize = AtomicUsize::new(0);
        let place = Self {
            scratch: Scratch::new(),
            name: format!("{}-{}", std::process::id(), MADE.fetch_add(1, Relaxed)),
            endpoint: endpoint(),
        };
        place.scratch.run("mkdir spool");
        place
    }

    /// `$S3` is the folder. `s3 KEY` is curl, signed, with no proxy in between.
    fn script(&self, commands: &str) -> String {
        let (settings, name, real) = (server::settings(&self.endpoint), &self.name, endpoint());
        format!(
            "{settings}export AWS_ACCESS_KEY_ID=testkey AWS_SECRET_ACCESS_KEY=testsecret TMPDIR=spool
            S3=s3://test/{name}
            bucket() {{
                curl -sSf --noproxy '*' --aws-sigv4 aws:amz:us-east-1:s3 -u testkey:testsecret \
                    -H 'x-amz-content-sha256: UNSIGNED-PAYLOAD' \"{real}/test$@\"
            }}
            s3() {{ bucket \"/{name}/$@\"; }}
            {commands}"
        )
    }

    #[track_caller]
    fn run(&self, commands: &str) -> String {
        self.scratch.run(&self.script(commands))
    }

    #[track_caller]
    fn refuses(&self, commands: &str, words: &[&str]) {
        self.scratch.refuses(&self.script(commands), words);
    }

    /// The keys in the folder, in order.
    fn keys(&self) -> Vec<String> {
        self.keys_in(&format!("list-type=2&prefix={}%2F", self.name))
    }

    /// The keys in the folder that have an upload pending.
    fn uploads(&self) -> Vec<String> {
        self.keys_in("uploads=")
    }

    fn keys_in(&self, query: &str) -> Vec<String> {
        let listing = self.run(&format!("bucket '?{query}'"));
        let start = format!("<Key>{}/", self.name);
        let keys = listing
            .split(&start)
            .skip(1)
            .filter_map(|rest| rest.split('<').next());
        // SeaweedFS shows a folder that has been emptied.
        let mut keys: Vec<_> = keys
            .filter(|key| !key.ends_with('/'))
            .map(String::from)
            .collect();
        keys.sort();
        keys
    }

    /// Checks that the folder has these keys, and that nothing else is left here or there.
    #[track_caller]
    fn assert_only(&self, keys: &[&str]) {
        assert_eq!(self.keys(), keys);
        assert_eq!(self.uploads(), [""; 0]);
        assert_eq!(self.scratch.list("spool"), [""; 0]);
    }
}
