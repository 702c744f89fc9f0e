//! Runs work in a child process with a deadline and a memory cap, and says where it was if it dies.
#![allow(unsafe_code)]

use memmap2::MmapMut;
use nix::poll::{PollFd, PollFlags, poll};
use nix::sys::resource::{Resource, getrlimit, setrlimit};
use nix::sys::signal::{Signal, kill};
use nix::sys::wait::{WaitStatus, waitpid};
use nix::unistd::{ForkResult, Pid, fork};
use sched_interpreter::{Diagnostic, Place};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use std::cell::RefCell;
use std::io::{PipeReader, PipeWriter, Read, Write};
use std::os::fd::AsFd;
use std::time::{Duration, Instant};

/// How a child ended without an answer.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Death {
    /// It crashed or ran out of memory.
    Crashed(Diagnostic),
    /// It was stopped at its deadline.
    TimedOut(Diagnostic),
}

impl From<Death> for Diagnostic {
    fn from(death: Death) -> Diagnostic {
        let (Death::Crashed(diagnostic) | Death::TimedOut(diagnostic)) = death;
        diagnostic
    }
}

/// What the child is doing. It lives in a page that both processes map.
#[derive(Default, Serialize, Deserialize)]
struct Activity {
    what: String,
    place: Option<Place>,
    /// When it began, counted from the fork.
    began: Duration,
    allowed: Duration,
}

const BOARD_BYTES: usize = 16 << 10;
/// How often the parent looks at the clock.
const TICK_MILLISECONDS: u8 = 20;

thread_local! {
    /// In a child: the shared page, and the time of the fork.
    static BOARD: RefCell<Option<(MmapMut, Instant)>> = const { RefCell::new(None) };
}

/// Tells the parent what this child does next, as in "`transform.loop.unroll`", and how long that may take.
/// Does nothing outside [`isolate`].
pub fn watch(what: &str, place: Option<Place>, allowed: Duration) {
    BOARD.with_borrow_mut(|board| {
        if let Some((page, forked)) = board {
            let activity = Activity { what: what.to_owned(), place, began: forked.elapsed(), allowed };
            // A report too long for the page is lost, which only makes a message vaguer.
            let _ = postcard::to_slice(&activity, page);
        }
    });
}

/// Drops all that this child prints from now on, such as the message of a failed assertion in a payload.
pub(crate) fn silence() {
    if let Ok(null) = std::fs::File::options().write(true).open("/dev/null") {
        let _ = (nix::unistd::dup2_stdout(&null), nix::unistd::dup2_stderr(&null));
    }
}

/// Runs `work` in a forked child, which is stopped after `limit` or when it overruns a [`watch`].
///
/// The process must have a single thread: a lock that another thread held would never be released.
pub fn isolate<T: Serialize + DeserializeOwned>(limit: Duration, work: impl FnOnce() -> T) -> Result<T, Death> {
    let cannot = |error: std::io::Error| Death::Crashed(Diagnostic::error(None, format!("cannot fork: {error}")));
    let page = shared_page().map_err(cannot)?;
    let (reader, writer) = std::io::pipe().map_err(cannot)?;
    let forked = Instant::now();
    // SAFETY: the caller has no other thread, so the child may use all of the process's state.
    match unsafe { fork() }.map_err(|error| cannot(error.into()))? {
        ForkResult::Child => {
            drop(reader);
            BOARD.set(Some((page, forked)));
            run_child(work, writer)
        }
        ForkResult::Parent { child } => {
            drop(writer);
            supervise(child, reader, &page, forked, limit)
        }
    }
}

fn shared_page() -> std::io::Result<MmapMut> {
    let file = std::fs::File::from(nix::sys::memfd::memfd_create("sched", nix::sys::memfd::MFdFlags::MFD_CLOEXEC)?);
    file.set_len(BOARD_BYTES as u64)?;
    // SAFETY: only the child writes to the file. The parent copies it, and survives a torn copy.
    unsafe { MmapMut::map_mut(&file) }
}

fn run_child<T: Serialize>(work: impl FnOnce() -> T, mut writer: PipeWriter) -> ! {
    // Each of these only narrows what the child may do, so a refusal is no reason to stop.
    let _ = nix::sys::prctl::set_pdeathsig(Signal::SIGKILL);
    let _ = setrlimit(Resource::RLIMIT_CORE, 0, 0);
    if let (Ok((inherited, hard)), Ok(system)) = (getrlimit(Resource::RLIMIT_DATA), nix::sys::sysinfo::sysinfo()) {
        let _ = setrlimit(Resource::RLIMIT_DATA, inherited.min(system.ram_total() / 4 * 3), hard);
    }
    let answer = std::panic::catch_unwind(std::panic::AssertUnwindSafe(work));
    let bytes = answer.ok().and_then(|answer| postcard::to_stdvec(&answer).ok());
    let sent = bytes.is_some_and(|bytes| writer.write_all(&bytes).is_ok());
    // SAFETY: ends the process without running the parent's exit handlers.
    unsafe { nix::libc::_exit(i32::from(!sent)) }
}

fn supervise<T: DeserializeOwned>(
    child: Pid,
    mut reader: PipeReader,
    page: &MmapMut,
    forked: Instant,
    limit: Duration,
) -> Result<T, Death> {
    let activity = || postcard::from_bytes::<Activity>(&Vec::from(&page[..])).unwrap_or_default();
    let overran = || {
        let Activity { what, began, allowed, .. } = activity();
        !what.is_empty() && forked.elapsed().saturating_sub(began) > allowed
    };
    let (mut bytes, mut strikes) = (Vec::new(), 0);
    // Two looks in a row must agree, since one may catch the child in the middle of a report.
    while strikes < 2 && forked.elapsed() < limit {
        if poll(&mut [PollFd::new(reader.as_fd(), PollFlags::POLLIN)], TICK_MILLISECONDS) == Ok(1) {
            // The child writes only its answer, so the rest follows at once.
            let _ = reader.read_to_end(&mut bytes);
            strikes = -1;
            break;
        }
        strikes = if overran() { strikes + 1 } else { 0 };
    }
    let timed_out = strikes >= 0;
    if timed_out {
        let _ = kill(child, Signal::SIGKILL);
    }
    let status = waitpid(child, None);
    if let (Ok(WaitStatus::Exited(_, 0)), Ok(answer)) = (status, postcard::from_bytes(&bytes)) {
        return Ok(answer);
    }
    let Activity { what, place, began, .. } = activity();
    let what = if what.is_empty() { "the work" } else { &what };
    if timed_out {
        let seconds = forked.elapsed().saturating_sub(began).as_secs_f64();
        return Err(Death::TimedOut(Diagnostic::error(place, format!("{what} was stopped after {seconds:.1} s"))));
    }
    let how = match status {
        Ok(WaitStatus::Signaled(_, Signal::SIGABRT | Signal::SIGKILL, _)) => "aborted or ran out of memory".to_owned(),
        Ok(WaitStatus::Signaled(_, signal, _)) => format!("crashed with {signal}"),
        _ => "ended without a result".to_owned(),
    };
    Err(Death::Crashed(Diagnostic::error(place, format!("{what} {how}"))))
}
