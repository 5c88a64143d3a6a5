//! A loopback proxy that delays each HTTP request, and notes what each asked and got, and when.

use std::io::{self, Read, Write};
use std::net::{Ipv4Addr, Shutdown, SocketAddr, TcpListener, TcpStream};
use std::ops::Range;
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::{Duration, Instant};

pub(crate) struct Proxy {
    pub(crate) address: SocketAddr,
    requests: Log,
}

/// A request and its response.
#[derive(Clone)]
pub(crate) struct Exchange {
    /// The method and the path.
    pub(crate) line: String,
    pub(crate) span: Range<Instant>,
    pub(crate) response_bytes: usize,
}

type Log = Arc<Mutex<Vec<Exchange>>>;

impl Proxy {
    /// Serves until the process ends.
    pub(crate) fn start(server: SocketAddr, delay: Duration) -> io::Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
        let proxy = Self { address: listener.local_addr()?, requests: Log::default() };
        let log = proxy.requests.clone();
        thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let log = log.clone();
                thread::spawn(move || relay(&client, &TcpStream::connect(server)?, delay, &log));
            }
        });
        Ok(proxy)
    }

    /// The requests that began at `start` or later.
    pub(crate) fn requests_since(&self, start: Instant) -> Vec<Exchange> {
        let log = self.requests.lock().unwrap();
        log.iter().filter(|request| request.span.start >= start).cloned().collect()
    }
}

/// The most requests of which each began after the one before had ended.
pub(crate) fn longest_chain<T: Ord + Copy>(mut requests: Vec<Range<T>>) -> usize {
    requests.sort_by_key(|span| span.end);
    let mut free_from = None;
    requests.retain(|span| {
        let follows = free_from.is_none_or(|end| span.start >= end);
        if follows {
            free_from = Some(span.end);
        }
        follows
    });
    requests.len()
}

/// The most requests that were under way at one time.
pub(crate) fn most_at_once<T: Ord>(requests: impl Iterator<Item = Range<T>>) -> i64 {
    let mut edges: Vec<_> = requests.flat_map(|span| [(span.start, 1), (span.end, -1)]).collect();
    edges.sort();
    let levels = edges.iter().scan(0, |open, (_, step)| {
        *open += step;
        Some(*open)
    });
    levels.max().unwrap_or(0)
}

/// HTTP/1.1 clients take turns with the server, so bytes that follow a response begin a request.
fn relay(client: &TcpStream, server: &TcpStream, delay: Duration, log: &Log) -> io::Result<()> {
    client.set_nodelay(true)?;
    server.set_nodelay(true)?;
    // The latest request's place in the log, and whether its response has begun.
    let latest = Mutex::new((0, true));
    thread::scope(|scope| {
        scope.spawn(|| {
            forward(server, client, |bytes| {
                let mut latest = latest.lock().unwrap();
                latest.1 = true;
                let request = &mut log.lock().unwrap()[latest.0];
                request.span.end = Instant::now();
                request.response_bytes += bytes.len();
            })
        });
        forward(client, server, |bytes| {
            let mut latest = latest.lock().unwrap();
            if latest.1 {
                let mut log = log.lock().unwrap();
                *latest = (log.len(), false);
                let line = bytes.split(|&byte| byte == b'\r').next().unwrap_or_default();
                log.push(Exchange {
                    line: String::from_utf8_lossy(line).into(),
                    span: Instant::now()..Instant::now() + delay,
                    response_bytes: 0,
                });
                drop(log);
                thread::sleep(delay);
            }
        })
    })
}

fn forward(mut from: &TcpStream, mut to: &TcpStream, on_bytes: impl Fn(&[u8])) -> io::Result<()> {
    let mut buffer = vec![0; 1 << 18];
    while let Ok(length @ 1..) = from.read(&mut buffer) {
        on_bytes(&buffer[..length]);
        to.write_all(&buffer[..length])?;
    }
    to.shutdown(Shutdown::Both)
}

#[cfg(test)]
mod tests {
    #[test]
    fn requests_that_overlap_count_once() {
        assert_eq!(super::longest_chain(vec![0..2, 2..9, 3..5, 3..6, 5..7, 10..11]), 4);
    }

    #[test]
    fn a_request_that_begins_as_another_ends_is_not_beside_it() {
        assert_eq!(super::most_at_once([0..2, 2..9, 3..5, 3..6, 5..7, 10..11].into_iter()), 3);
    }
}
