//! Stands between kway and the server, and does what networks do.

use std::io::{self, Read, Write};
use std::net::TcpStream;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use super::server::{Request, Server, refuse};
use super::{Place, endpoint};

#[derive(Clone, Copy)]
pub enum Fault {
    /// Answers so, and passes nothing on.
    Refuse(u16, &'static str),
    /// The server acts, but the connection is lost before its answer.
    LoseAnswer,
    /// The connection is lost in the middle of the body.
    Cut,
    /// Half of the body comes, and then nothing.
    Stall,
    /// Half of the body comes, as if it were all.
    Shorten,
    /// The connection is lost after the headers.
    NoBody,
}

pub struct Proxy {
    pub server: Server,
    faults: Arc<AtomicUsize>,
}

impl Proxy {
    /// Sends the jobs of `place` through a proxy, which asks `fault` about each request.
    pub fn before(
        place: &mut Place,
        fault: impl Fn(&Request) -> Option<Fault> + Send + Sync + 'static,
    ) -> Self {
        let faults = Arc::new(AtomicUsize::new(0));
        let counted = Arc::clone(&faults);
        let server = Server::start(move |request, client| {
            let fault = fault(request);
            counted.fetch_add(fault.is_some().into(), Relaxed);
            answer(request, client, fault)
        });
        place.endpoint.clone_from(&server.url);
        Self { server, faults }
    }

    /// How many requests have met a fault.
    pub fn faults(&self) -> usize {
        self.faults.load(Relaxed)
    }
}

fn answer(request: &Request, client: &mut TcpStream, fault: Option<Fault>) -> io::Result<()> {
    if let Some(Fault::Refuse(status, code)) = fault {
        return refuse(client, status, code);
    }
    let mut server = TcpStream::connect(endpoint().trim_start_matches("http://"))?;
    let head = format!(
        "{} HTTP/1.1\r\nconnection: close\r\n{}\r\n",
        request.line, request.headers
    );
    server.write_all(&[head.as_bytes(), &request.body].concat())?;
    let mut answer = Vec::new();
    server.read_to_end(&mut answer)?;
    let start = answer
        .windows(4)
        .position(|it| it == b"\r\n\r\n")
        .map_or(0, |at| at + 4);
    let middle = start.midpoint(answer.len());
    match fault {
        None => client.write_all(&answer),
        Some(Fault::LoseAnswer | Fault::Refuse(..)) => Ok(()),
        Some(Fault::Cut) => client.write_all(&answer[..middle]),
        Some(Fault::NoBody) => client.write_all(&answer[..start]),
        Some(Fault::Stall) => {
            client.write_all(&answer[..middle])?;
            client.read(&mut [0]).map(drop)
        }
        Some(Fault::Shorten) => {
            let length = |end: usize| format!("Content-Length: {}", end - start);
            let head = String::from_utf8_lossy(&answer[..start])
                .replace(&length(answer.len()), &length(middle));
            client.write_all(&[head.as_bytes(), &answer[start..middle]].concat())
        }
    }
}
