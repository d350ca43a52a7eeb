//! Stands between kway and the servers on loopback, and breaks some of their connections.

use std::io::{self, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::thread;

const NAME_NODE: u16 = 18020;
const DATA_NODE: u16 = 19866;

#[derive(Clone, Copy)]
pub enum Fault {
    Close,
    Stall,
    FlipBit,
}

/// When a fault happens.
#[derive(Clone, Copy)]
pub enum Moment {
    /// When the DataNode has sent so many bytes on one connection.
    Reading(usize),
    /// When it has been sent so many.
    Writing(usize),
    /// When the NameNode is asked to call this method.
    Asking(&'static str),
    /// When it has done so, and answers.
    Answering(&'static str),
}

struct Plan {
    fault: Fault,
    moment: Moment,
    /// Which of the moments, counted from 0, have the fault.
    which: fn(usize) -> bool,
    moments: AtomicUsize,
    faults: AtomicUsize,
}

impl Plan {
    fn strike(&self) -> Option<Fault> {
        let strikes = (self.which)(self.moments.fetch_add(1, Relaxed));
        self.faults.fetch_add(strikes.into(), Relaxed);
        strikes.then_some(self.fault)
    }
}

pub struct Proxy {
    /// Where it passes for the NameNode.
    pub port: u16,
    plan: Arc<Plan>,
}

impl Proxy {
    pub fn start(fault: Fault, moment: Moment, which: fn(usize) -> bool) -> Self {
        let plan = Arc::new(Plan {
            fault,
            moment,
            which,
            moments: 0.into(),
            faults: 0.into(),
        });
        let data_port = listen(DATA_NODE, &plan, carry_data);
        let port = listen(NAME_NODE, &plan, move |client, server, plan| {
            carry_calls(client, server, plan, data_port);
        });
        Self { port, plan }
    }

    pub fn faults(&self) -> usize {
        self.plan.faults.load(Relaxed)
    }
}

fn listen(
    server_port: u16,
    plan: &Arc<Plan>,
    carry: impl Fn(&TcpStream, &TcpStream, &Plan) + Copy + Send + 'static,
) -> u16 {
    let (listener, plan) = (TcpListener::bind("127.0.0.1:0").unwrap(), Arc::clone(plan));
    let port = listener.local_addr().unwrap().port();
    thread::spawn(move || {
        for client in listener.incoming().flatten() {
            let server = TcpStream::connect(("127.0.0.1", server_port)).unwrap();
            let plan = Arc::clone(&plan);
            thread::spawn(move || carry(&client, &server, &plan));
        }
    });
    port
}

/// Passes on each piece that `next` reads, unless it comes with a fault.
fn pump(
    mut from: &TcpStream,
    mut to: &TcpStream,
    mut next: impl FnMut(&TcpStream) -> io::Result<(Vec<u8>, Option<Fault>)>,
) {
    while let Ok((mut bytes, fault)) = next(from) {
        match (fault, bytes.last_mut()) {
            // The other direction goes on.
            (_, None) => return drop(to.shutdown(Shutdown::Write)),
            (Some(Fault::Close), _) => break,
            (Some(Fault::Stall), _) => {
                let _ = io::copy(&mut from, &mut io::sink());
                return;
            }
            (Some(Fault::FlipBit), Some(last)) => *last ^= 1,
            (None, _) => {}
        }
        if to.write_all(&bytes).is_err() {
            break;
        }
    }
    let _ = (from.shutdown(Shutdown::Both), to.shutdown(Shutdown::Both));
}

fn read_some(mut from: &TcpStream, most: usize) -> io::Result<Vec<u8>> {
    let mut bytes = vec![0; most];
    let len = from.read(&mut bytes)?;
    bytes.truncate(len);
    Ok(bytes)
}

fn carry_data(client: &TcpStream, server: &TcpStream, plan: &Plan) {
    let counted = |mut left: usize| {
        move |from: &TcpStream| {
            let bytes = read_some(from, left.min(1 << 16))?;
            left -= bytes.len();
            if left > 0 {
                return Ok((bytes, None));
            }
            left = usize::MAX;
            Ok((bytes, plan.strike()))
        }
    };
    let (up, down) = match plan.moment {
        Moment::Reading(len) => (usize::MAX, len),
        Moment::Writing(len) => (len, usize::MAX),
        Moment::Asking(_) | Moment::Answering(_) => (usize::MAX, usize::MAX),
    };
    thread::scope(|scope| {
        scope.spawn(|| pump(client, server, counted(up)));
        pump(server, client, counted(down));
    });
}

fn carry_calls(client: &TcpStream, server: &TcpStream, plan: &Plan, data_port: u16) {
    let awaited = AtomicUsize::new(0);
    let calls = |from: &TcpStream| {
        let bytes = read_some(from, 1 << 16)?;
        let has = |method: &str| memchr::memmem::find(&bytes, method.as_bytes()).is_some();
        let fault = match plan.moment {
            Moment::Asking(method) if has(method) => plan.strike(),
            Moment::Answering(method) => {
                awaited.fetch_add(has(method).into(), Relaxed);
                None
            }
            _ => None,
        };
        Ok((bytes, fault))
    };
    // Each answer is taken whole, so that the DataNode's port in it can become the proxy's.
    let answers = |mut from: &TcpStream| {
        let mut len = [0; 4];
        from.read_exact(&mut len)?;
        let mut body = vec![0; u32::from_be_bytes(len) as usize];
        from.read_exact(&mut body)?;
        while let Some(at) = memchr::memmem::find(&body, &port_field(DATA_NODE)) {
            body[at..at + 4].copy_from_slice(&port_field(data_port));
        }
        let fault = (awaited.swap(0, Relaxed) > 0).then(|| plan.strike());
        Ok(([&len, &body[..]].concat(), fault.flatten()))
    };
    thread::scope(|scope| {
        scope.spawn(|| pump(client, server, calls));
        pump(server, client, answers);
    });
}

/// Field 4 of a DataNode's id in Protocol Buffers, with its number in three bytes.
fn port_field(port: u16) -> [u8; 4] {
    let [low, middle, high] = [0, 7, 14].map(|shift| (port >> shift) as u8 & 0x7f);
    [4 << 3, low | 0x80, middle | 0x80, high]
}
