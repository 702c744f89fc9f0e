//! Runs work in a child process with a deadline and a memory cap, and says where it was if it dies.
#![allow(unsafe_code)]

use crate::process::{die_with_parent, memory_cap};
use memmap2::MmapMut;
use nix::poll::{PollFd, PollFlags, poll};
use nix::sys::resource::{Resource, getrlimit, setrlimit};
use nix::sys::signal::{Signal, kill};
use nix::sys::wait::{WaitStatus, waitpid};
use nix::unistd::{ForkResult, Pid, fork};
use sched_ir::{Diagnostic, Place};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use std::cell::{Cell, RefCell};
use std::io::{PipeReader, PipeWriter, Read, Write};
use std::os::fd::AsFd;
use std::time::{Duration, Instant};

/// How a child ended without an answer.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Death {
    /// It crashed or ran out of memory.
    Crashed(Diagnostic),
    /// Another process or the system killed it.
    Killed(Diagnostic),
    /// It was stopped at its deadline.
    TimedOut(Diagnostic),
}

impl From<Death> for Diagnostic {
    fn from(death: Death) -> Diagnostic {
        let (Death::Crashed(diagnostic) | Death::Killed(diagnostic) | Death::TimedOut(diagnostic)) = death;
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
    static REPEATS_KILLED: Cell<bool> = const { Cell::new(false) };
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

/// Runs `work` in a forked child, which is stopped after `limit` or when it overruns a [`watch`].
///
/// The process must have a single thread: a lock that another thread held would never be released.
pub fn isolate<T: Serialize + DeserializeOwned>(limit: Duration, work: impl FnOnce() -> T) -> Result<T, Death> {
    isolate_each([work], 1, || limit).remove(0)
}

/// Like [`isolate`], for work that can fail. The child's death is an error like any other.
pub fn try_isolate<T: Serialize + DeserializeOwned>(
    limit: Duration,
    work: impl FnOnce() -> Result<T, Diagnostic>,
) -> Result<T, Diagnostic> {
    isolate(limit, work)?
}

/// Like [`isolate`] for each of `tasks`, with up to `width` children at a time. `limit` is asked as each starts.
pub fn isolate_each<T: Serialize + DeserializeOwned>(
    tasks: impl IntoIterator<Item = impl FnOnce() -> T>,
    width: usize,
    limit: impl Fn() -> Duration,
) -> Vec<Result<T, Death>> {
    let mut tasks: Vec<_> = tasks.into_iter().map(Some).collect();
    let first_attempt = |position| Attempt { position, may_repeat: REPEATS_KILLED.get() };
    let mut waiting: Vec<_> = (0..tasks.len()).rev().map(first_attempt).collect();
    let mut running = Vec::new();
    let mut ended = Vec::new();
    while !waiting.is_empty() || !running.is_empty() {
        if running.len() < width
            && let Some(attempt) = waiting.pop()
        {
            // Only the child takes the task out, so it stays here for a second attempt.
            let work = || tasks[attempt.position].take().expect("each child has its own copy")();
            match Child::start(limit(), work) {
                Ok(child) => running.push((attempt, child)),
                Err(death) => ended.push((attempt.position, Err(death))),
            }
            continue;
        }
        let (attempt, outcome) = next_to_end(&mut running);
        if attempt.may_repeat && matches!(outcome, Err(Death::Killed(_))) {
            waiting.push(Attempt { may_repeat: false, ..attempt });
        } else {
            ended.push((attempt.position, outcome));
        }
    }
    ended.sort_by_key(|(position, _)| *position);
    ended.into_iter().map(|(_, outcome)| outcome).collect()
}

/// One run of a task of [`isolate_each`].
struct Attempt {
    position: usize,
    /// Whether the task runs again if its child is killed from outside.
    may_repeat: bool,
}

/// From now on, work whose child is killed from outside is tried once more, so that it is not blamed for that.
pub fn repeat_killed_work() {
    REPEATS_KILLED.set(true);
}

/// Waits until one of some children answers, dies or must be stopped.
fn next_to_end<T: DeserializeOwned>(running: &mut Vec<(Attempt, Child)>) -> (Attempt, Result<T, Death>) {
    loop {
        let mut pipes: Vec<_> =
            running.iter().map(|(_, child)| PollFd::new(child.answer.as_fd(), PollFlags::POLLIN)).collect();
        let _ = poll(&mut pipes, TICK_MILLISECONDS);
        if let Some(ready) = pipes.iter().position(|pipe| pipe.any() == Some(true)) {
            let (attempt, child) = running.swap_remove(ready);
            return (attempt, child.end(false));
        }
        if let Some(overdue) = running.iter_mut().position(|(_, child)| child.is_overdue()) {
            let (attempt, child) = running.swap_remove(overdue);
            return (attempt, child.end(true));
        }
    }
}

struct Child {
    id: Pid,
    answer: PipeReader,
    page: MmapMut,
    forked: Instant,
    limit: Duration,
    /// Whether the last look found it past its [`watch`].
    overran: bool,
}

fn shared_page() -> std::io::Result<MmapMut> {
    let file = std::fs::File::from(nix::sys::memfd::memfd_create("sched", nix::sys::memfd::MFdFlags::MFD_CLOEXEC)?);
    file.set_len(BOARD_BYTES as u64)?;
    // SAFETY: only the child writes to the file. The parent copies it, and survives a torn copy.
    unsafe { MmapMut::map_mut(&file) }
}

fn run_child<T: Serialize>(work: impl FnOnce() -> T, mut writer: PipeWriter) -> ! {
    // Each of these only narrows what the child may do, so a refusal is no reason to stop.
    die_with_parent();
    let _ = setrlimit(Resource::RLIMIT_CORE, 0, 0);
    if let Ok((_, hard)) = getrlimit(Resource::RLIMIT_DATA) {
        let _ = setrlimit(Resource::RLIMIT_DATA, memory_cap(), hard);
    }
    let answer = std::panic::catch_unwind(std::panic::AssertUnwindSafe(work));
    let bytes = answer.ok().and_then(|answer| postcard::to_stdvec(&answer).ok());
    let sent = bytes.is_some_and(|bytes| writer.write_all(&bytes).is_ok());
    // SAFETY: ends the process without running the parent's exit handlers.
    unsafe { nix::libc::_exit(i32::from(!sent)) }
}

impl Child {
    fn start<T: Serialize>(limit: Duration, work: impl FnOnce() -> T) -> Result<Child, Death> {
        let cannot = |error: std::io::Error| Death::Crashed(Diagnostic::error(None, format!("cannot fork: {error}")));
        let page = shared_page().map_err(cannot)?;
        let (answer, writer) = std::io::pipe().map_err(cannot)?;
        let forked = Instant::now();
        // SAFETY: the caller has no other thread, so the child may use all of the process's state.
        match unsafe { fork() }.map_err(|error| cannot(error.into()))? {
            ForkResult::Child => {
                drop(answer);
                BOARD.set(Some((page, forked)));
                run_child(work, writer)
            }
            ForkResult::Parent { child } => Ok(Child { id: child, answer, page, forked, limit, overran: false }),
        }
    }

    fn activity(&self) -> Activity {
        postcard::from_bytes(&Vec::from(&self.page[..])).unwrap_or_default()
    }

    fn is_overdue(&mut self) -> bool {
        let Activity { what, began, allowed, .. } = self.activity();
        let overran = !what.is_empty() && self.forked.elapsed().saturating_sub(began) > allowed;
        // Two looks in a row must agree, since one may catch the child in the middle of a report.
        let overran_before = std::mem::replace(&mut self.overran, overran);
        (overran_before && overran) || self.forked.elapsed() >= self.limit
    }

    fn end<T: DeserializeOwned>(mut self, timed_out: bool) -> Result<T, Death> {
        let mut bytes = Vec::new();
        if timed_out {
            let _ = kill(self.id, Signal::SIGKILL);
        } else {
            // The child writes only its answer, so the rest follows at once.
            let _ = self.answer.read_to_end(&mut bytes);
        }
        let status = waitpid(self.id, None);
        if let (Ok(WaitStatus::Exited(_, 0)), Ok(answer)) = (status, postcard::from_bytes(&bytes)) {
            return Ok(answer);
        }
        let Activity { what, place, began, .. } = self.activity();
        let what = if what.is_empty() { "the work" } else { &what };
        if timed_out {
            let seconds = self.forked.elapsed().saturating_sub(began).as_secs_f64();
            return Err(Death::TimedOut(Diagnostic::error(place, format!("{what} was stopped after {seconds:.1} s"))));
        }
        let how = match status {
            Ok(WaitStatus::Signaled(_, Signal::SIGKILL, _)) => {
                let error = Diagnostic::error(place, format!("{what} was killed, perhaps for want of memory"));
                return Err(Death::Killed(error));
            }
            Ok(WaitStatus::Signaled(_, Signal::SIGABRT, _)) => "aborted or ran out of memory".to_owned(),
            Ok(WaitStatus::Signaled(_, signal, _)) => format!("crashed with {signal}"),
            _ => "ended without a result".to_owned(),
        };
        Err(Death::Crashed(Diagnostic::error(place, format!("{what} {how}"))))
    }
}
