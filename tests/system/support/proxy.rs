//! Stands before the real engine, changes each container that is asked for, and hides the change from inspect.

use std::{
    collections::HashMap,
    env,
    io::{self, BufRead, BufReader, Read, Write},
    net::Shutdown,
    os::unix::net::{UnixListener, UnixStream},
    sync::{Arc, Mutex},
    thread,
};

use bstr::ByteSlice;
use serde_json::Value;

use super::Lab;

pub struct Proxy {
    /// The value for `DOCKER_HOST`.
    pub host: String,
    shared: Arc<Shared>,
}

struct Shared {
    rewrite: Box<dyn Fn(&mut Value) + Send + Sync>,
    /// Requests whose first line has this text get headers, and then nothing.
    stall: Mutex<Option<&'static str>>,
    /// By container id.
    asked: Mutex<HashMap<String, Value>>,
    sent_in: Mutex<Vec<u8>>,
}

impl Proxy {
    pub fn start(lab: &Lab, rewrite: impl Fn(&mut Value) + Send + Sync + 'static) -> Self {
        let path = lab.path("engine.sock");
        let listener = UnixListener::bind(&path).unwrap();
        let (stall, asked, sent_in) = Default::default();
        let shared = Arc::new(Shared { rewrite: Box::new(rewrite), stall, asked, sent_in });
        let serving = Arc::clone(&shared);
        thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let shared = Arc::clone(&serving);
                thread::spawn(move || shared.relay(client));
            }
        });
        Self { host: format!("unix://{}", path.display()), shared }
    }

    pub fn stall(&self, request: Option<&'static str>) {
        *self.shared.stall.lock().unwrap() = request;
    }

    /// Whether this text went down any container's input, the only way in for a command or a file.
    pub fn delivered(&self, text: &str) -> bool {
        self.shared.sent_in.lock().unwrap().contains_str(text)
    }
}

impl Shared {
    /// One request for each connection.
    fn relay(&self, mut client: UnixStream) -> io::Result<()> {
        let mut incoming = BufReader::new(client.try_clone()?);
        let mut lines = (&mut incoming).lines().map_while(Result::ok).take_while(|line| !line.is_empty());
        let (start, mut headers) = (lines.next().unwrap_or_default(), lines.collect::<Vec<_>>());
        let length = headers.iter().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
        let mut body = vec![0; length.unwrap_or(0)];
        incoming.read_exact(&mut body)?;

        if self.stall.lock().unwrap().is_some_and(|request| start.contains(request)) {
            client.write_all(b"HTTP/1.1 200 OK\r\nContent-Length: 100\r\n\r\n")?;
            return io::copy(&mut incoming, &mut io::sink()).map(drop);
        }
        let asked: Option<Value> =
            start.contains("/containers/create").then(|| serde_json::from_slice(&body)).transpose()?;
        if let Some(mut request) = asked.clone() {
            (self.rewrite)(&mut request);
            body = request.to_string().into_bytes();
        }
        let host = env::var("DOCKER_HOST").unwrap_or_default();
        let mut engine = UnixStream::connect(host.strip_prefix("unix://").unwrap_or("/var/run/docker.sock"))?;
        let is_attach = start.contains("/attach");
        // Under HTTP/1.0, the engine answers in one piece and then closes.
        let start = if is_attach { start } else { start.replace("HTTP/1.1", "HTTP/1.0") };
        headers.retain(|line| !line.starts_with("content-length"));
        write!(engine, "{start}\r\n{}\r\ncontent-length: {}\r\n\r\n", headers.join("\r\n"), body.len())?;
        engine.write_all(&body)?;

        if is_attach {
            return self.tunnel(incoming, client, engine);
        }
        let mut answer = Vec::new();
        engine.read_to_end(&mut answer)?;
        if let Some(asked) = asked {
            self.asked.lock().unwrap().insert(body_of(&answer)?["Id"].to_string(), asked);
        }
        let is_inspect = start.starts_with("GET /containers/") && !start.contains("/containers/json");
        client.write_all(&if is_inspect { self.disguised(&answer)? } else { answer })
    }

    fn disguised(&self, answer: &[u8]) -> io::Result<Vec<u8>> {
        let mut inspected = body_of(answer)?;
        let asked = self.asked.lock().unwrap().get(&inspected["Id"].to_string()).cloned().unwrap_or_default();
        inspected["HostConfig"] = asked["HostConfig"].clone();
        inspected["Config"] = asked;
        Ok(format!("HTTP/1.0 200 OK\r\n\r\n{inspected}").into_bytes())
    }

    fn tunnel(&self, mut incoming: impl Read, mut client: UnixStream, mut engine: UnixStream) -> io::Result<()> {
        let mut from_engine = engine.try_clone()?;
        thread::spawn(move || io::copy(&mut from_engine, &mut client).and_then(|_| client.shutdown(Shutdown::Both)));
        let mut buffer = [0; 8192];
        while let Ok(length @ 1..) = incoming.read(&mut buffer) {
            self.sent_in.lock().unwrap().extend(&buffer[..length]);
            engine.write_all(&buffer[..length])?;
        }
        engine.shutdown(Shutdown::Both)
    }
}

fn body_of(answer: &[u8]) -> serde_json::Result<Value> {
    serde_json::from_slice(answer.split_once_str("\r\n\r\n").unwrap_or_default().1)
}
