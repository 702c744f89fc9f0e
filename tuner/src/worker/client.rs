//! The workers as one payload sees them: each is given the payload before its first request.

use super::line::{Line, Session};
use super::pool::Pool;
use super::protocol::{Build, Built, Failure, Job, Loaded, Request, Time, Timings};
use super::runner::{Runner, Runners};
use crate::records::Digest;
use futures_util::StreamExt;
use futures_util::future::LocalBoxFuture;
use futures_util::stream::FuturesUnordered;
use sched_ir::{Diagnostic, Place};
use serde::de::DeserializeOwned;
use std::cell::{Cell, RefCell};
use std::rc::Rc;

/// A payload is given up after this many failures in a row, and one more for each worker.
const MOST_FAILURES: usize = 3;

/// The pool, with the job that each worker is given before its first request.
pub struct Workers {
    pool: Rc<Pool>,
    job: Rc<Job>,
    /// What the first worker made of the job, until that is taken.
    loaded: RefCell<Option<Loaded>>,
    /// How often a worker has failed since the last answer.
    failures: Cell<usize>,
}

impl Workers {
    pub async fn load(pool: &Rc<Pool>, job: Job) -> Result<(Rc<Workers>, Loaded), Diagnostic> {
        let workers = Rc::new(Workers {
            pool: pool.clone(),
            job: Rc::new(job),
            loaded: RefCell::default(),
            failures: Cell::new(0),
        });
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

/// The workers of one payload, as they become ready.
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
                line = workers.pool.take(|line| line.session(&workers.job).is_some()), if loading.len() < *width => {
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
    fn line(&mut self) -> &mut Line {
        self.line.as_mut().expect("it is there until the drop")
    }

    fn session(&mut self) -> &mut Session {
        let job = self.workers.job.clone();
        self.line().session_mut(&job).expect("it has the payload")
    }

    /// Has the worker load the payload, unless it has already.
    async fn load(&mut self) -> Result<(), Diagnostic> {
        let job = self.workers.job.clone();
        self.line().open(&job);
        if self.session().is_loaded {
            return Ok(());
        }
        let loaded = self.receive::<Result<Loaded, Diagnostic>>().await?;
        self.session().is_loaded = true;
        // A session that refuses its payload ends.
        self.session().is_busy = loaded.is_err();
        self.workers.loaded.replace(Some(loaded?));
        Ok(())
    }

    /// Sends a request and waits for its answer, whose type [`Request`] documents.
    pub async fn ask<T: DeserializeOwned>(&mut self, request: &Request) -> Result<T, Diagnostic> {
        self.session().is_busy = true;
        let number = self.session().number;
        self.line().post(number, request);
        let answer = self.receive().await?;
        self.session().is_busy = false;
        self.workers.failures.set(0);
        Ok(answer)
    }

    async fn receive<T: DeserializeOwned>(&mut self) -> Result<T, Diagnostic> {
        let number = self.session().number;
        let why = match self.line().receive(number).await {
            Ok(answer) => return Ok(answer),
            Err(why) => why,
        };
        self.has_failed = true;
        // A session that is loaded and still busy is ended, so the next use begins a new one.
        self.session().is_loaded = true;
        self.workers.failures.update(|count| count + 1);
        Err(Diagnostic::error(self.workers.place(), format!("the worker process failed: {why}")))
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        if let Some(line) = self.line.take() {
            self.workers.pool.give_back(line);
        }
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
        let session = self.line.as_ref().and_then(|line| line.session(&self.workers.job));
        session.is_some_and(|session| session.codes.contains(&code))
    }

    fn is_replaceable(&self) -> bool {
        self.has_failed && self.workers.failures.get() < MOST_FAILURES + self.workers.pool.count()
    }
}
