//! The tuner's end of the pipes to one worker, and the sessions that it has opened there.

use super::protocol::{Hello, Job};
use crate::records::Digest;
use serde::Serialize;
use serde::de::DeserializeOwned;
use std::io;
use std::rc::{Rc, Weak};
use std::time::Duration;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader, Lines};
use tokio::process::{ChildStdin, ChildStdout};

/// A worker that has been silent for this long is lost. It sends a heartbeat each second.
const SILENCE: Duration = Duration::from_secs(8);

/// The line to a running worker.
pub struct Line {
    input: ChildStdin,
    output: Lines<BufReader<ChildStdout>>,
    /// The process that it was started by.
    pub launcher: Option<u32>,
    /// What has yet to be written. A caller may give up in the middle of a line.
    unsent: io::Cursor<Vec<u8>>,
    sessions: Vec<Session>,
    /// How many sessions there have been.
    opened: u64,
    loss: Option<String>,
}

/// A payload on one worker.
pub struct Session {
    pub number: u64,
    job: Weak<Job>,
    pub is_loaded: bool,
    /// Whether a request is under way.
    pub is_busy: bool,
    /// The code that it holds.
    pub codes: Vec<Digest>,
}

impl Session {
    fn is_for(&self, job: &Rc<Job>) -> bool {
        self.job.as_ptr() == Rc::as_ptr(job)
    }
}

impl Line {
    /// Waits, for as long as a queue holds it back, until a worker says what it is.
    pub async fn greet((input, output): (ChildStdin, ChildStdout), launcher: Option<u32>) -> io::Result<(Line, Hello)> {
        let mut output = BufReader::new(output).lines();
        let text = output.next_line().await?.ok_or_else(|| io::Error::other("it ended before it had started"))?;
        let foreign = |_| io::Error::other(format!("it is no sched of this version, and said: {text:.200}"));
        let hello = serde_json::from_str(&text).map_err(foreign)?;
        let unsent = io::Cursor::default();
        Ok((Line { input, output, launcher, unsent, sessions: Vec::new(), opened: 0, loss: None }, hello))
    }

    /// Why the worker cannot be used any more, if it cannot.
    pub fn loss(&self) -> Option<String> {
        self.loss.clone()
    }

    pub fn session(&self, job: &Rc<Job>) -> Option<&Session> {
        self.sessions.iter().find(|session| session.is_for(job))
    }

    pub fn session_mut(&mut self, job: &Rc<Job>) -> Option<&mut Session> {
        self.sessions.iter_mut().find(|session| session.is_for(job))
    }

    /// Makes sure that there is a session for `job`. A new one has yet to answer that it has loaded the payload.
    pub fn open(&mut self, job: &Rc<Job>) {
        self.tidy(job);
        if self.session(job).is_some() {
            return;
        }
        self.opened += 1;
        let number = self.opened;
        self.sessions.push(Session {
            number,
            job: Rc::downgrade(job),
            is_loaded: false,
            is_busy: true,
            codes: Vec::new(),
        });
        self.post(number, &**job);
    }

    /// Queues a message to a session. [`Line::receive`] sends it.
    pub fn post(&mut self, number: u64, message: &impl Serialize) {
        let bytes = self.unsent.get_mut();
        bytes.extend(format!("{number} ").bytes());
        serde_json::to_writer(&mut *bytes, message).expect("a message is plain data");
        bytes.push(b'\n');
    }

    /// Ends the sessions that have no job any more, and those whose work was given up: it would disturb the next.
    fn tidy(&mut self, job: &Rc<Job>) {
        let is_over = |session: &mut Session| {
            let is_loading_this_job = !session.is_loaded && session.is_for(job);
            session.job.strong_count() == 0 || (session.is_busy && !is_loading_this_job)
        };
        for Session { number, .. } in self.sessions.extract_if(.., is_over) {
            self.unsent.get_mut().extend(format!("{number}\n").bytes());
        }
    }

    /// The answer of a session, or why there is none. The line is lost unless only the session has died.
    pub async fn receive<T: DeserializeOwned>(&mut self, number: u64) -> Result<T, String> {
        let answer = match self.answer(number).await {
            Ok(Some(text)) => serde_json::from_str(&text).map_err(io::Error::from),
            Ok(None) => return Err("it ended without an answer".to_owned()),
            Err(error) => Err(error),
        };
        answer.map_err(|error| self.loss.insert(error.to_string()).clone())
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
