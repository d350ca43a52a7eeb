//! Sends one request to a bucket: signed, watched for silence, and tried again after a pause.

use std::collections::HashMap;
use std::fs::File;
use std::hash::{BuildHasher, RandomState};
use std::io;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::pin::pin;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use bytes::Bytes;
use futures::Stream;
use http::header::{CONTENT_LENGTH, HeaderMap};
use http::{Method, StatusCode};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use reqwest::Response;
use tokio::time::{sleep, timeout};

use super::connection::{client_for, reason};
use super::keys::Keys;
use super::refusal::Refusal;
use super::settings::{Settings, is_region};
use super::xml;
use crate::cancel::lock;
use crate::error::printable;
use crate::memory::{KIB, MIB};

const FIRST_PAUSE: Duration = Duration::from_millis(100);
const LONGEST_PAUSE: Duration = Duration::from_secs(20);
/// How long a first attempt may be silent. Each later one may be so for this much longer.
const SILENCE: Duration = Duration::from_secs(10);
/// A page of a listing with the longest keys takes 4 MiB.
const LONGEST_ANSWER: usize = 8 * MIB;
/// How much of a file is read at a time to be sent.
const BLOCK: u64 = 128 * KIB as u64;
const IN_QUERY: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'-')
    .remove(b'_')
    .remove(b'.')
    .remove(b'~');
const IN_PATH: &AsciiSet = &IN_QUERY.remove(b'/');

pub(super) struct Request<'a> {
    method: Method,
    /// Empty for the bucket itself.
    key: &'a str,
    query: Vec<(&'a str, &'a str)>,
    header: Option<(&'a str, &'a str)>,
    body: Body,
    /// Whether the answer's body is left for the caller to read.
    is_streamed: bool,
    /// Set if an attempt may have taken effect although it failed.
    is_in_doubt: AtomicBool,
}

pub(super) enum Body {
    Bytes(Bytes),
    /// Sent as it is read, so that a part of any size takes the same memory.
    File(Arc<File>, Range<u64>),
}

impl<'a> Request<'a> {
    pub(super) fn new(method: Method, key: &'a str) -> Self {
        Self {
            method,
            key,
            query: Vec::new(),
            header: None,
            body: Body::Bytes(Bytes::new()),
            is_streamed: false,
            is_in_doubt: false.into(),
        }
    }

    pub(super) fn query(mut self, name: &'a str, value: &'a str) -> Self {
        self.query.push((name, value));
        self
    }

    pub(super) fn header(mut self, name: &'a str, value: &'a str) -> Self {
        self.header = Some((name, value));
        self
    }

    pub(super) fn body(mut self, body: Body) -> Self {
        self.body = body;
        self
    }

    pub(super) fn streamed(mut self) -> Self {
        self.is_streamed = true;
        self
    }

    pub(super) fn is_in_doubt(&self) -> bool {
        self.is_in_doubt.load(Relaxed)
    }

    fn head(&self, bucket_url: &str) -> io::Result<http::request::Parts> {
        let mut url = format!("{bucket_url}/{}", utf8_percent_encode(self.key, IN_PATH));
        for (number, (name, value)) in self.query.iter().enumerate() {
            let mark = if number == 0 { '?' } else { '&' };
            url += &format!("{mark}{name}={}", utf8_percent_encode(value, IN_QUERY));
        }
        let mut request = http::Request::builder().method(&self.method).uri(url);
        if let Some((name, value)) = self.header {
            request = request.header(name, value);
        }
        if [Method::PUT, Method::POST].contains(&self.method) {
            request = request.header(
                CONTENT_LENGTH,
                match &self.body {
                    Body::Bytes(bytes) => bytes.len() as u64,
                    Body::File(_, range) => range.end - range.start,
                },
            );
        }
        let request = request
            .body(())
            .map_err(|cause| io::Error::new(io::ErrorKind::InvalidInput, cause))?;
        Ok(request.into_parts().0)
    }
}

/// A successful answer.
pub(super) struct Answer {
    /// Its body has been taken, unless the request was streamed.
    pub(super) response: Response,
    pub(super) body: Vec<u8>,
}

/// Why an attempt failed.
enum Failure {
    Final(io::Error),
    Passing(io::Error),
    /// The server has named the bucket's real region.
    Moved(io::Error),
}

pub(super) struct Client {
    pub(super) bucket: String,
    settings: Settings,
    keys: Keys,
    http: reqwest::Client,
    region: Mutex<String>,
}

impl Client {
    pub(super) async fn new(bucket: &str, variables: HashMap<String, String>) -> io::Result<Self> {
        let settings = Settings::load(variables).await?;
        let url = settings
            .bucket_url(bucket, &settings.region)
            .parse()
            .map_err(io::Error::other)?;
        let http = client_for(&url, settings.ca_bundle.as_deref())?.build();
        Ok(Self {
            bucket: bucket.into(),
            keys: Keys::new(&settings),
            http: http.map_err(|cause| io::Error::other(reason(cause)))?,
            region: settings.region.clone().into(),
            settings,
        })
    }

    pub(super) async fn send(&self, request: &Request<'_>) -> io::Result<Answer> {
        refuse_dots(request.key)?;
        let (mut attempts, mut has_moved, mut pause) = (1, false, FIRST_PAUSE);
        loop {
            match self.attempt(request, SILENCE * attempts).await {
                Ok(answer) => return Ok(answer),
                Err(Failure::Moved(_)) if !has_moved => has_moved = true,
                Err(Failure::Passing(_)) if attempts < self.settings.attempts => {
                    // By chance up to half is left out, so that requests do not come back together.
                    let chance = RandomState::new().hash_one(()) as f64 / u64::MAX as f64;
                    sleep(pause.mul_f64(1.0 - chance / 2.0)).await;
                    (attempts, pause) = (attempts + 1, LONGEST_PAUSE.min(2 * pause));
                }
                Err(Failure::Final(cause) | Failure::Passing(cause) | Failure::Moved(cause)) => {
                    return Err(cause);
                }
            }
        }
    }

    async fn attempt(&self, request: &Request<'_>, silence: Duration) -> Result<Answer, Failure> {
        let region = lock(&self.region).clone();
        let mut head = request
            .head(&self.settings.bucket_url(&self.bucket, &region))
            .map_err(Failure::Final)?;
        let keys = self
            .keys
            .sign(&mut head, &region)
            .await
            .map_err(Failure::Final)?;
        let server = head
            .uri
            .authority()
            .map(ToString::to_string)
            .unwrap_or_default();
        let (mut response, body) = match self.exchange(head, request, silence).await {
            Ok(exchanged) => exchanged,
            Err(why) => {
                let cause = io::Error::other(format!("no answer from {server}: {why}"));
                if why.contains("certificate") {
                    return Err(Failure::Final(cause));
                }
                request.is_in_doubt.store(true, Relaxed);
                return Err(Failure::Passing(cause));
            }
        };
        let status = response.status();
        // The end of an upload may fail after its status has been sent.
        let has_failed_late =
            request.method == Method::POST && xml::read(&body, "Error", |_| Ok(())).is_ok();
        if status.is_success() && !has_failed_late {
            return Ok(Answer { response, body });
        }
        let refusal = Refusal::new(status, &body, keys.as_ref());
        if refusal.is_passing() {
            request.is_in_doubt.store(true, Relaxed);
            return Err(Failure::Passing(refusal.into_error()));
        }
        match header(response.headers_mut(), "x-amz-bucket-region") {
            real if is_region(real) && real != region && status != StatusCode::NOT_FOUND => {
                *lock(&self.region) = real.into();
                Err(Failure::Moved(refusal.into_error()))
            }
            _ => Err(Failure::Final(refusal.into_error())),
        }
    }

    /// The response and its body, or why there is none.
    async fn exchange(
        &self,
        head: http::request::Parts,
        request: &Request<'_>,
        silence: Duration,
    ) -> Result<(Response, Vec<u8>), String> {
        let has_sent_more = Arc::new(AtomicBool::new(false));
        let body = match &request.body {
            Body::Bytes(bytes) => bytes.clone().into(),
            Body::File(file, range) => reqwest::Body::wrap_stream(blocks(
                Arc::clone(file),
                range.clone(),
                Arc::clone(&has_sent_more),
            )),
        };
        let sent = http::Request::from_parts(head, body)
            .try_into()
            .map_err(reason)?;
        let mut sending = pin!(self.http.execute(sent));
        let silent = || format!("it was silent for {} s", silence.as_secs());
        let mut response = loop {
            match timeout(silence, &mut sending).await {
                Ok(response) => break response.map_err(reason)?,
                Err(_) if has_sent_more.swap(false, Relaxed) => {}
                Err(_) => return Err(silent()),
            }
        };
        let mut body = Vec::new();
        if !(request.is_streamed && response.status().is_success()) {
            while let Some(more) = timeout(silence, response.chunk())
                .await
                .map_err(|_| silent())?
                .map_err(reason)?
            {
                body.extend_from_slice(&more);
                if body.len() > LONGEST_ANSWER {
                    return Err("its answer does not end".into());
                }
            }
        }
        Ok((response, body))
    }
}

/// A header's text. Empty if there is none.
pub(super) fn header<'a>(headers: &'a HeaderMap, name: &str) -> &'a str {
    headers
        .get(name)
        .and_then(|it| it.to_str().ok())
        .unwrap_or_default()
}

/// HTTP clients and proxies resolve `.` and `..`, and would reach another object.
pub(super) fn refuse_dots(key: &str) -> io::Result<()> {
    if !key.split('/').any(|name| name == "." || name == "..") {
        return Ok(());
    }
    let key = printable(key.as_bytes());
    Err(io::Error::other(format!(
        "the key '{key}' has '.' or '..' as a name, which a URL cannot express"
    )))
}

/// A range of a file, block by block. `has_sent_more` is set for each.
fn blocks(
    file: Arc<File>,
    range: Range<u64>,
    has_sent_more: Arc<AtomicBool>,
) -> impl Stream<Item = io::Result<Vec<u8>>> {
    let end = range.end;
    futures::stream::iter(range.step_by(BLOCK as usize).map(move |offset| {
        has_sent_more.store(true, Relaxed);
        let mut block = vec![0; BLOCK.min(end - offset) as usize];
        file.read_exact_at(&mut block, offset).map(|()| block)
    }))
}
