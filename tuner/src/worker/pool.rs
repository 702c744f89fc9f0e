//! The workers of a run: starting them, lending them out, replacing a lost one, and ending them all.

use super::line::Line;
use super::protocol::Hello;
use futures_util::StreamExt;
use futures_util::future::LocalBoxFuture;
use futures_util::stream::FuturesUnordered;
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use sched_backend::compiler_version;
use sched_ir::Diagnostic;
use sched_system::stop_with_parent;
use std::cell::{Cell, OnceCell, RefCell};
use std::ffi::OsString;
use std::process::Stdio;
use std::task::{Context, Poll, Waker};
use std::time::Duration;
use tokio::process::{Child, Command};

/// How long a launcher has to end by itself, and then once it is asked to.
const GRACE: Duration = Duration::from_secs(2);

/// How workers are started.
#[derive(Clone)]
pub struct Launch {
    /// A program, with its arguments, that ends up calling [`super::relay`] on the same standard input and output.
    pub command: Vec<OsString>,
    /// How many to keep running.
    pub count: usize,
    /// Hears of a worker that was lost or sent away, if the run goes on without it.
    pub on_note: fn(String),
}

/// A launcher's process, and what its worker says once it has started.
type Greeting = LocalBoxFuture<'static, (Option<u32>, std::io::Result<(Line, Hello)>)>;

/// All workers of a run.
pub struct Pool {
    launch: Launch,
    /// The threads that kernels are to use, if the user has said.
    threads: Option<usize>,
    /// What the first worker said. Only its like are kept.
    first: OnceCell<Hello>,
    launchers: RefCell<Vec<Child>>,
    starting: RefCell<FuturesUnordered<Greeting>>,
    idle: RefCell<Vec<Line>>,
    lent: Cell<usize>,
    waiting: Cell<Option<Waker>>,
    /// Why the last worker could not be used.
    trouble: RefCell<String>,
}

impl Pool {
    /// Starts the workers. Call it inside the runtime.
    pub fn start(launch: &Launch, threads: Option<usize>) -> Pool {
        let pool = Pool {
            launch: launch.clone(),
            threads,
            first: OnceCell::new(),
            launchers: RefCell::default(),
            starting: RefCell::default(),
            idle: RefCell::default(),
            lent: Cell::new(0),
            waiting: Cell::new(None),
            trouble: RefCell::default(),
        };
        (0..launch.count).for_each(|_| pool.launch_one());
        pool
    }

    pub fn count(&self) -> usize {
        self.launch.count
    }

    fn launch_one(&self) {
        let mut command = Command::new(&self.launch.command[0]);
        // In a group of its own, so that Ctrl-C reaches only the tuner.
        command.args(&self.launch.command[1..]).stdin(Stdio::piped()).stdout(Stdio::piped()).process_group(0);
        stop_with_parent(command.as_std_mut());
        let mut launchers = self.launchers.borrow_mut();
        launchers.retain_mut(|launcher| matches!(launcher.try_wait(), Ok(None)));
        match command.kill_on_drop(true).spawn() {
            Ok(mut child) => {
                let id = child.id();
                let pipes = child.stdin.take().zip(child.stdout.take()).expect("both are piped");
                self.starting.borrow().push(Box::pin(async move { (id, Line::greet(pipes, id).await) }));
                launchers.push(child);
            }
            Err(error) => {
                self.trouble.replace(format!("cannot run {}: {error}", self.launch.command[0].display()));
            }
        }
    }

    /// What all workers are like. Waits for the first.
    pub async fn hello(&self) -> Result<&Hello, Diagnostic> {
        if self.first.get().is_none() {
            self.give_back(self.take(|_| true).await?);
        }
        Ok(self.first.get().expect("one has started"))
    }

    /// An idle worker, and one that `suits` if there is such. It must be given back. Only one caller may wait at a time.
    pub async fn take(&self, suits: impl Fn(&Line) -> bool) -> Result<Line, Diagnostic> {
        std::future::poll_fn(|context| {
            self.poll_starting(context);
            let mut idle = self.idle.borrow_mut();
            if !idle.is_empty() {
                let position = idle.iter().position(&suits).unwrap_or(0);
                self.lent.set(self.lent.get() + 1);
                return Poll::Ready(Ok(idle.remove(position)));
            }
            if self.lent.get() == 0 && self.starting.borrow().is_empty() {
                let message = format!("there is no worker: {}", self.trouble.borrow());
                return Poll::Ready(Err(Diagnostic::error(None, message)));
            }
            self.waiting.set(Some(context.waker().clone()));
            Poll::Pending
        })
        .await
    }

    /// Admits or dismisses each worker that has finished starting.
    fn poll_starting(&self, context: &mut Context) {
        loop {
            let next = self.starting.borrow_mut().poll_next_unpin(context);
            let Poll::Ready(Some((launcher, greeting))) = next else { return };
            let admitted = match greeting {
                Ok((line, hello)) => self.admit(hello).map(|()| line),
                Err(error) => Err(error.to_string()),
            };
            match admitted {
                Ok(line) => self.idle.borrow_mut().push(line),
                Err(why) => self.dismiss(launcher, why),
            }
        }
    }

    /// Refuses a worker unlike the first. Times from different processors or compilers must never be ranked together.
    fn admit(&self, hello: Hello) -> Result<(), String> {
        if hello.version != compiler_version() {
            return Err(format!("it runs sched {}, and this is {}", hello.version, compiler_version()));
        }
        let first = self.first.get_or_init(|| hello.clone());
        let describe =
            |hello: &Hello| format!("{} ({})", hello.cpu.name, hello.machine.rsplit(": ").next().unwrap_or_default());
        if (&hello.cpu, &hello.machine) != (&first.cpu, &first.machine) {
            Err(format!("its CPU is {}, and the times so far are from {}", describe(&hello), describe(first)))
        } else if hello.cores < first.cores.min(self.threads.unwrap_or(first.cores)) {
            Err(format!("it has {} cores, and the first has {}", hello.cores, first.cores))
        } else {
            Ok(())
        }
    }

    fn dismiss(&self, launcher: Option<u32>, why: String) {
        self.launchers.borrow().iter().filter(|child| child.id() == launcher).for_each(terminate);
        if self.lent.get() + self.idle.borrow().len() + self.starting.borrow().len() > 0 {
            (self.launch.on_note)(format!("going on without a worker: {why}"));
        }
        self.trouble.replace(why);
    }

    /// Takes back a worker that was lent. If it has been lost, another is started.
    pub fn give_back(&self, line: Line) {
        self.lent.set(self.lent.get() - 1);
        match line.loss() {
            Some(why) => {
                self.launch_one();
                self.dismiss(line.launcher, why);
            }
            None => self.idle.borrow_mut().push(line),
        }
        if let Some(waker) = self.waiting.take() {
            waker.wake();
        }
    }

    /// Ends every worker, and waits until its launcher has gone. One that is killed may leave its job in a queue.
    pub async fn close(&self) {
        let ready: Vec<_> = self.idle.take().into_iter().map(|line| line.launcher).collect();
        let mut launchers = self.launchers.take();
        launchers.iter().filter(|child| !ready.contains(&child.id())).for_each(terminate);
        self.starting.borrow_mut().clear();
        for _ in 0..2 {
            let all = futures_util::future::join_all(launchers.iter_mut().map(Child::wait));
            let _ = tokio::time::timeout(GRACE, all).await;
            launchers.iter().for_each(terminate);
        }
    }
}

fn terminate(launcher: &Child) {
    // It has no number once it has been waited for, and may have ended before that.
    let _ = launcher.id().map(|id| kill(Pid::from_raw(id as i32), Signal::SIGTERM));
}
