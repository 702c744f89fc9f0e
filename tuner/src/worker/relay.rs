//! The process that a launcher starts. It says what it runs on, and passes lines to and from a session for each payload.
//!
//! A line is a session's number, a space and JSON. The number alone ends that session, or says that it has died.

use super::protocol::Hello;
use sched_backend::compiler_version;
use sched_machine::{CacheShape, Cpu, allowed_cores};
use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::io::{self, BufRead, BufReader, Write};
use std::process::{Child, Command, Stdio};
use std::time::Duration;

/// An empty line goes out this often, so that the tuner can tell a busy worker from one that is gone.
const HEARTBEAT: Duration = Duration::from_secs(1);

/// Answers a tuner on standard input and output, until that ends. `session` must call [`super::serve`] on its own.
pub fn relay(session: &mut Command) -> io::Result<()> {
    let hello = Hello {
        version: compiler_version(),
        cpu: Cpu::host(),
        machine: machine(),
        cores: allowed_cores(),
        last_cache_bytes: CacheShape::of_host(3).map_or(0, |cache| cache.bytes),
    };
    send(&[&serde_json::to_vec(&hello)?])?;
    std::thread::spawn(|| {
        while send(&[]).is_ok() {
            std::thread::sleep(HEARTBEAT);
        }
    });
    let mut sessions = HashMap::<Vec<u8>, Child>::new();
    for line in io::stdin().lock().split(b'\n') {
        let line = line?;
        let Some(space) = line.iter().position(|byte| *byte == b' ') else {
            if let Some(child) = sessions.remove(&line) {
                end(child)?;
            }
            continue;
        };
        let child = match sessions.entry(line[..space].to_vec()) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(new) => new.insert(start(session, line[..space].to_vec())?),
        };
        // If it has died, its reader says so.
        let input = child.stdin.as_mut().expect("it is piped");
        let _ = input.write_all(&line[space..]).and_then(|()| input.write_all(b"\n"));
    }
    sessions.into_values().try_for_each(end)
}

fn start(command: &mut Command, number: Vec<u8>) -> io::Result<Child> {
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
    let mut output = BufReader::new(child.stdout.take().expect("it is piped"));
    std::thread::spawn(move || {
        let mut line = Vec::new();
        while output.read_until(b'\n', &mut line).is_ok() && line.pop() == Some(b'\n') {
            send(&[&number, b" ", &std::mem::take(&mut line)])?;
        }
        send(&[&number])
    });
    Ok(child)
}

fn end(mut child: Child) -> io::Result<()> {
    child.kill().and_then(|()| child.wait()).map(drop)
}

fn send(parts: &[&[u8]]) -> io::Result<()> {
    let mut output = io::stdout().lock();
    for part in parts {
        output.write_all(part)?;
    }
    output.write_all(b"\n")?;
    output.flush()
}

/// The name that the processor gives itself. Processors that LLVM takes for one differ in their clocks and their last caches.
fn machine() -> String {
    let described = std::fs::read_to_string("/proc/cpuinfo").unwrap_or_default();
    described.lines().find(|line| line.starts_with("model name")).unwrap_or_default().to_owned()
}
