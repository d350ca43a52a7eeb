//! An HTTP server on loopback that answers as a test says, one request to a connection.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::thread;

pub struct Request {
    /// Such as `GET /bucket/key?uploads=`.
    pub line: String,
    /// As they were sent, each with its line end.
    pub headers: String,
    pub body: Vec<u8>,
}

pub struct Server {
    pub url: String,
    lines: Arc<Mutex<Vec<String>>>,
}

impl Server {
    /// The connection is closed when `answer` returns.
    pub fn start(
        answer: impl Fn(&Request, &mut TcpStream) -> io::Result<()> + Send + Sync + 'static,
    ) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let server = Self {
            url: format!("http://{}", listener.local_addr().unwrap()),
            lines: Arc::default(),
        };
        let (answer, lines) = (Arc::new(answer), Arc::clone(&server.lines));
        thread::spawn(move || {
            for mut client in listener.incoming().flatten() {
                let (answer, lines) = (Arc::clone(&answer), Arc::clone(&lines));
                thread::spawn(move || {
                    let request = Request::read(&client)?;
                    lines.lock().unwrap().push(request.line.clone());
                    answer(&request, &mut client)
                });
            }
        });
        server
    }

    /// The first line of each request so far.
    pub fn lines(&self) -> Vec<String> {
        self.lines.lock().unwrap().clone()
    }

    /// Shell commands that leave kway no endpoint but this one, and no keys.
    pub fn settings(&self) -> String {
        settings(&self.url)
    }
}

pub fn settings(endpoint: &str) -> String {
    format!(
        "unset ${{!AWS_@}}; export HOME=$PWD AWS_EC2_METADATA_DISABLED=true AWS_ENDPOINT_URL={endpoint}\n"
    )
}

impl Request {
    fn read(client: &TcpStream) -> io::Result<Self> {
        let (mut reader, mut line, mut headers) =
            (BufReader::new(client), String::new(), String::new());
        reader.read_line(&mut line)?;
        while reader.read_line(&mut headers)? > 2 {}
        let line = line
            .strip_suffix(" HTTP/1.1\r\n")
            .ok_or(io::ErrorKind::InvalidData)?;
        headers.truncate(headers.len().saturating_sub(2));
        let mut request = Self {
            line: line.into(),
            headers,
            body: Vec::new(),
        };
        request.body = vec![0; request.header("content-length").parse().unwrap_or(0)];
        reader.read_exact(&mut request.body)?;
        Ok(request)
    }

    /// Empty if there is none.
    pub fn header(&self, name: &str) -> &str {
        let mut values = self
            .headers
            .lines()
            .filter_map(|line| line.strip_prefix(name)?.strip_prefix(": "));
        values.next().unwrap_or_default()
    }
}

/// Each of `headers` has its line end.
pub fn respond(client: &mut TcpStream, status: u16, headers: &str, body: &str) -> io::Result<()> {
    let len = body.len();
    let head = format!(
        "HTTP/1.1 {status} X\r\nconnection: close\r\ncontent-length: {len}\r\n{headers}\r\n"
    );
    client.write_all((head + body).as_bytes())
}

pub fn refuse(client: &mut TcpStream, status: u16, code: &str) -> io::Result<()> {
    respond(
        client,
        status,
        "",
        &format!("<Error><Code>{code}</Code></Error>"),
    )
}
