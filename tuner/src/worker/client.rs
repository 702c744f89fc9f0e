//! The tuner's side: the line to one worker, and the workers as one payload sees them.

use super::pool::Pool;
use super::{Build, Built, Failure, Hello, Job, Loaded, Request, Runner, Runners, Time, Timings};
use crate::records::Digest;
use futures_util::StreamExt;
use futures_util::future::LocalBoxFuture;
use futures_util::stream::FuturesUnordered;
use sched_ir::{Diagnostic, Place};
use serde::Serialize;
use serde::de::DeserializeOwned;
use std::cell::{Cell, RefCell};
use std::io;
use std::rc::{Rc, Weak};
use std::time::Duration;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader, Lines};
use tokio::process::{ChildStdin, ChildStdout};

/// A worker that has been silent for this long is lost. It sends a heartbeat each second.
const SILENCE: Duration = Duration::from_secs(8);
/// A payload is given up after this many failures in a row, and one more for each worker.
const MOST_FAILURES: usize = 3;

/// The line to a running worker.
pub struct Line {
    input: ChildStdin,
    output: Lines<BufReader<ChildStdout>>,
    /// The process that it was started by.
    pub launcher: Option<u32>,
    /// What has yet to be written. A caller may give up in the middle of a line.
    unsent: io::Cursor<Vec<u8>>,
    sessions: Vec<Session>,
    opened: u64,
    loss: Option<String>,
}

/// A payload on one worker.
struct Session {
    number: u64,
    job: Weak<Workers>,
    is_loaded: bool,
    /// Whether a request is under way.
    is_busy: bool,
    /// The code that it holds.
    codes: Vec<Digest>,
}

impl Line {
    /// Waits, for as long as a queue holds it back, until a worker says what it is.
    pub async fn greet((input, output): (ChildStdin, ChildStdout), launcher: Option<u32>) -> io::Result<(Line, Hello)> {
        let mut output = BufReader::new(output).lines();
        let text = output.next_line().await?.ok_or_else(|| io::Error::other("it ended before it had started"))?;
        let foreign = |_| io::Error::other(format!("it is no sched of this version, and said: {text:.200}"));
        let hello = serde_json::from_str(&text).map_err(foreign)?;
        Ok((
            Line { input, output, launcher, unsent: Default::default(), sessions: Vec::new(), opened: 0, loss: None },
            hello,
        ))
    }

    /// Why the worker cannot be used any more, if it cannot.
    pub fn loss(&self) -> Option<String> {
        self.loss.clone()
    }

    fn session_of(&self, job: &Rc<Workers>) -> Option<usize> {
        self.sessions.iter().position(|session| session.job.as_ptr() == Rc::as_ptr(job))
    }

    fn post(&mut self, number: u64, message: &impl Serialize) {
        let bytes = self.unsent.get_mut();
        bytes.extend(format!("{number} ").bytes());
        serde_json::to_writer(&mut *bytes, message).expect("a message is plain data");
        bytes.push(b'\n');
    }

    /// Ends the sessions that have no job any more, and those whose work was given up: it would disturb the next.
    fn tidy(&mut self, job: &Rc<Workers>) {
        let is_over = |session: &mut Session| {
            session.job.strong_count() == 0
                || (session.is_busy && (session.is_loaded || session.job.as_ptr() != Rc::as_ptr(job)))
        };
        for Session { number, .. } in self.sessions.extract_if(.., is_over) {
            self.unsent.get_mut().extend(format!("{number}\n").bytes());
        }
    }

    /// Sends what has been posted, and waits for a session's answer. `None` if that has died.
    async fn answer(&mut self, number: u64) -> io::Result<Option<String>> {
        let write = async {
            self.input.write_all_buf(&mut self.unsent).await?;
            self.unsent = Default::default();
            Ok(())
        };
        let read = async {
            loop {
                let line = tokio::time::timeout(SILENCE, self.output.next_line()).await;
                let line = line.map_err(|_| io::Error::other("it has stopped answering"))??;
                let line = line.ok_or_else(|| io::Error::other("it ended without an answer"))?;
                let (from, text) = line.split_once(' ').map_or((&*line, None), |(from, text)| (from, Some(text)));
                if from.parse() == Ok(number) {
                    return Ok(text.map(str::to_owned));
                }
            }
        };
        // The answer comes after all has been written, unless the session dies first.
        tokio::pin!(read);
        tokio::select! {
            written = write => match written { Ok(()) => read.await, Err(error) => Err(error) },
            answer = &mut read => answer,
        }
    }
}

/// The pool, with the job that each worker is given before its first request.
pub struct Workers {
    pool: Rc<Pool>,
    job: Job,
    /// What the first of them made of it, until that is taken.
    loaded: RefCell<Option<Loaded>>,
    /// How often one has failed since the last answer.
    failures: Cell<usize>,
}

impl Workers {
    pub async fn load(pool: &Rc<Pool>, job: Job) -> Result<(Rc<Workers>, Loaded), Diagnostic> {
        let workers = Rc::new(Workers { pool: pool.clone(), job, loaded: RefCell::default(), failures: Cell::new(0) });
        workers.supply(1).next().await?;
        let loaded = workers.loaded.take().expect("a worker has loaded it");
        Ok((workers, loaded))
    }

    fn place(&self) -> Option<Place> {
        Place::start_of(self.job.program.payload.name())
    }

    /// Workers as they become ready, of which up to `width` load the payload at a time.
    pub fn supply(self: &Rc<Self>, width: usize) -> Supply {
        Supply { workers: self.clone(), width, loading: FuturesUnordered::new() }
    }

    /// Does all of `work` on one worker. If that is lost, it begins again on another.
    pub async fn on_one<T>(
        self: &Rc<Self>,
        mut work: impl AsyncFnMut(&mut Worker) -> Result<T, Diagnostic>,
    ) -> Result<T, Diagnostic> {
        loop {
            let mut worker = self.supply(1).next().await?;
            match work(&mut worker).await {
                Err(_) if worker.is_replaceable() => {}
                outcome => return outcome,
            }
        }
    }
}

pub struct Supply {
    workers: Rc<Workers>,
    width: usize,
    loading: FuturesUnordered<LocalBoxFuture<'static, (Result<(), Diagnostic>, Worker)>>,
}

impl Runners for Supply {
    type Runner = Worker;

    async fn next(&mut self) -> Result<Worker, Diagnostic> {
        let Supply { workers, width, loading } = self;
        loop {
            tokio::select! {
                biased;
                Some((outcome, worker)) = loading.next() => match outcome {
                    Err(_) if worker.is_replaceable() => {}
                    outcome => return outcome.map(|()| worker),
                },
                line = workers.pool.take(|line| line.session_of(workers).is_some()), if loading.len() < *width => {
                    let line = Some(line.map_err(|error| error.or_at(workers.place()))?);
                    let mut worker = Worker { workers: workers.clone(), line, has_failed: false };
                    loading.push(Box::pin(async move { (worker.load().await, worker) }));
                }
            }
        }
    }
}

/// A worker that is lent to one payload. It goes back to the pool on drop.
pub struct Worker {
    workers: Rc<Workers>,
    line: Option<Line>,
    has_failed: bool,
}

impl Worker {
    fn line(&mut self) -> (&mut Line, &Rc<Workers>) {
        (self.line.as_mut().expect("it is there until the drop"), &self.workers)
    }

    fn session(&mut self) -> &mut Session {
        let (line, workers) = self.line();
        let position = line.session_of(workers).expect("it has the payload");
        &mut line.sessions[position]
    }

    async fn load(&mut self) -> Result<(), Diagnostic> {
        let (line, workers) = self.line();
        line.tidy(workers);
        if line.session_of(workers).is_none() {
            line.opened += 1;
            let (number, job) = (line.opened, Rc::downgrade(workers));
            line.sessions.push(Session { number, job, is_loaded: false, is_busy: true, codes: Vec::new() });
            line.post(number, &workers.job);
        }
        if !self.session().is_loaded {
            let loaded = self.receive::<Result<Loaded, Diagnostic>>().await?;
            // A session that refuses its payload ends.
            (self.session().is_loaded, self.session().is_busy) = (true, loaded.is_err());
            self.workers.loaded.replace(Some(loaded?));
        }
        Ok(())
    }

    pub async fn ask<T: DeserializeOwned>(&mut self, request: &Request) -> Result<T, Diagnostic> {
        self.session().is_busy = true;
        let number = self.session().number;
        self.line().0.post(number, request);
        let answer = self.receive().await?;
        self.session().is_busy = false;
        self.workers.failures.set(0);
        Ok(answer)
    }

    async fn receive<T: DeserializeOwned>(&mut self) -> Result<T, Diagnostic> {
        let number = self.session().number;
        let line = self.line().0;
        let why = match line
            .answer(number)
            .await
            .and_then(|text| Ok(text.map(|text| serde_json::from_str(&text)).transpose()?))
        {
            Ok(Some(answer)) => return Ok(answer),
            Ok(None) => "it ended without an answer".to_owned(),
            Err(error) => line.loss.insert(error.to_string()).clone(),
        };
        // Still busy, so the next use begins a new session.
        (self.has_failed, self.session().is_loaded) = (true, true);
        self.workers.failures.set(self.workers.failures.get() + 1);
        Err(Diagnostic::error(self.workers.place(), format!("the worker process failed: {why}")))
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        self.line.take().into_iter().for_each(|line| self.workers.pool.give_back(line));
    }
}

impl Runner for Worker {
    async fn build(&mut self, request: Build) -> Result<Vec<Result<Built, Failure>>, Diagnostic> {
        self.session().codes.retain(|code| request.keep.contains(code));
        let built: Vec<Result<Built, _>> = self.ask(&Request::Build(request)).await?;
        self.session().codes.extend(built.iter().flatten().map(|built| built.code));
        Ok(built)
    }

    async fn time(&mut self, request: Time) -> Result<Timings, Diagnostic> {
        self.ask(&Request::Time(request)).await
    }

    fn holds(&self, code: Digest) -> bool {
        let session = self.line.as_ref().and_then(|line| line.sessions.get(line.session_of(&self.workers)?));
        session.is_some_and(|session| session.codes.contains(&code))
    }

    fn is_replaceable(&self) -> bool {
        self.has_failed && self.workers.failures.get() < MOST_FAILURES + self.workers.pool.count()
    }
}
