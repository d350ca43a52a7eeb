//! Sets up HTTP clients, and words their failures.

use std::error::Error;
use std::io;
use std::net::IpAddr;
use std::time::Duration;

use reqwest::{Certificate, Client, ClientBuilder, Url, redirect};

/// S3 closes a connection that has been idle for about 20 s.
const IDLE: Duration = Duration::from_secs(10);

/// A client for the server at `url`, which trusts `ca_bundle` or else the system's certificates.
pub(super) fn client_for(url: &Url, ca_bundle: Option<&str>) -> io::Result<ClientBuilder> {
    // Fails only if the program has chosen its own, which serves as well.
    #[allow(deprecated, reason = "the other provider is a second, large C library")]
    let _ = rustls::crypto::ring::default_provider().install_default();
    let mut builder = Client::builder()
        .user_agent(concat!("kway/", env!("CARGO_PKG_VERSION")))
        .http1_only()
        .pool_idle_timeout(IDLE)
        // A redirect would carry the session token to another host.
        .redirect(redirect::Policy::none())
        // An object is wanted as it is stored, whatever features another crate has turned on.
        .no_gzip()
        .no_brotli()
        .no_zstd()
        .no_deflate();
    if is_nearby(url) {
        builder = builder.no_proxy();
    }
    Ok(match (url.scheme(), ca_bundle) {
        // A slim container has no certificates, and this needs none.
        ("http", _) => builder.tls_certs_only([]),
        (_, Some(path)) => builder.tls_certs_only(certificates(path)?),
        (_, None) => builder,
    })
}

fn certificates(path: &str) -> io::Result<Vec<Certificate>> {
    let read = std::fs::read(path).and_then(|text| {
        let found = Certificate::from_pem_bundle(&text)
            .ok()
            .filter(|it| !it.is_empty());
        found.ok_or_else(|| io::Error::other("it has none in PEM form"))
    });
    read.map_err(|cause| {
        io::Error::other(crate::Error::io(
            "read the certificates in",
            path.as_ref(),
            cause,
        ))
    })
}

/// Whether `url` is on this machine or its link, where no proxy could find it.
pub(super) fn is_nearby(url: &Url) -> bool {
    let host = url.host_str().unwrap_or_default();
    match host.trim_matches(['[', ']']).parse() {
        Ok(IpAddr::V4(it)) => it.is_loopback() || it.is_link_local(),
        // AWS's metadata services are in fd00:ec2::/32.
        Ok(IpAddr::V6(it)) => it.is_loopback() || it.segments().starts_with(&[0xfd00, 0xec2]),
        Err(_) => host.rsplit('.').next() == Some("localhost"),
    }
}

/// The innermost cause. The outer ones say little, and quote the URL.
pub(super) fn reason(failure: reqwest::Error) -> String {
    let failure = failure.without_url();
    let causes = std::iter::successors(Some(&failure as &dyn Error), |&it| it.source());
    let reason = causes.last().map(ToString::to_string).unwrap_or_default();
    reason
        .split(" (os error ")
        .next()
        .unwrap_or_default()
        .into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_this_machine_and_its_link_are_nearby() {
        let is_nearby = |host| is_nearby(&Url::parse(&format!("http://{host}:9/")).unwrap());
        let near = [
            "127.0.0.1",
            "[::1]",
            "localhost",
            "b.localhost",
            "169.254.0.1",
            "[fd00:ec2::1]",
        ];
        assert!(near.into_iter().all(is_nearby));
        assert!(
            !["10.0.0.1", "localhost.example.com", "[2001:db8::1]"]
                .into_iter()
                .any(is_nearby)
        );
    }
}
