//! Frames on standard input and output.

use std::{
    io::{self, BufReader, Read, Write},
    os::fd::AsRawFd,
};

use crate::{
    protocol::{CHUNK, Frame, Order, Reply, body_length},
    sys,
};

pub struct Channel {
    input: BufReader<io::StdinLock<'static>>,
    output: io::StdoutLock<'static>,
}

impl Channel {
    pub fn standard() -> Self {
        Self { input: BufReader::with_capacity(CHUNK, io::stdin().lock()), output: io::stdout().lock() }
    }

    pub fn receive(&mut self) -> io::Result<Order> {
        let mut header = [0; 4];
        self.input.read_exact(&mut header)?;
        let mut body = vec![0; body_length(header)?];
        self.input.read_exact(&mut body)?;
        Order::decode(&body)
    }

    /// Whether an order, or the end of them, comes within this time.
    pub fn is_called(&self, timeout_ms: i32) -> io::Result<bool> {
        Ok(!self.input.buffer().is_empty() || sys::readable([self.input.get_ref().as_raw_fd()], timeout_ms)? == [true])
    }

    pub fn send(&mut self, reply: &Reply) -> io::Result<()> {
        self.output.write_all(&reply.encode())?;
        self.output.flush()
    }
}
