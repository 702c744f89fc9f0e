//! Running `sched` and `mlir-opt` as a user would.
#![allow(dead_code, reason = "each test binary uses a part")]

use std::path::{Path, PathBuf};
use std::process::{Command, Output};

/// A finished command.
pub struct Ran {
    pub code: Option<i32>,
    pub out: String,
    pub err: String,
}

impl From<Output> for Ran {
    fn from(output: Output) -> Ran {
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        Ran { code: output.status.code(), out: text(&output.stdout), err: text(&output.stderr) }
    }
}

impl Ran {
    /// Asserts success, and returns standard output.
    #[track_caller]
    pub fn succeeds(self) -> String {
        assert_eq!(self.code, Some(0), "{}", self.err);
        self.out
    }

    /// Asserts success, and that standard error mentions each of `parts`. Returns standard output.
    #[track_caller]
    pub fn says(self, parts: &[&str]) -> String {
        for part in parts {
            assert!(self.err.contains(part), "no {part:?} in:\n{}", self.err);
        }
        self.succeeds()
    }

    /// Asserts exit 1, no result, and an error that mentions each of `parts`.
    #[track_caller]
    pub fn refuses(self, parts: &[&str]) {
        assert_eq!((self.code, &*self.out), (Some(1), ""), "{}", self.err);
        assert!(!self.err.contains("panicked"), "{}", self.err);
        for part in ["error"].iter().chain(parts) {
            assert!(self.err.contains(part), "no {part:?} in:\n{}", self.err);
        }
    }
}

/// The absolute path of a file in the repository.
pub fn repository(path: &str) -> String {
    format!("{}/../{path}", env!("CARGO_MANIFEST_DIR"))
}

/// The `.mlir` files under a folder, sorted.
pub fn mlir_files(folder: impl AsRef<Path>) -> Vec<String> {
    let paths = std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let mut files: Vec<_> = paths
        .flat_map(|path| if path.is_dir() { mlir_files(path) } else { vec![path.display().to_string()] })
        .collect();
    files.retain(|file| file.ends_with(".mlir"));
    files.sort();
    files
}

/// An empty folder in which commands run.
pub struct Sandbox(tempfile::TempDir);

impl Sandbox {
    pub fn new() -> Sandbox {
        Sandbox(tempfile::tempdir().unwrap())
    }

    /// A folder with these files in it.
    pub fn with(files: &[(&str, &str)]) -> Sandbox {
        let sandbox = Sandbox::new();
        files.iter().for_each(|(name, text)| sandbox.write(name, text));
        sandbox
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        std::fs::write(self.path(name), contents).unwrap();
    }

    pub fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.path(name)).unwrap()
    }

    /// The names of the files and folders directly in it, sorted.
    pub fn listing(&self) -> Vec<String> {
        let entries = std::fs::read_dir(self.0.path()).unwrap();
        let mut names: Vec<_> = entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
        names.sort();
        names
    }

    pub fn command(&self, program: impl AsRef<Path>, arguments: &[&str]) -> Command {
        let mut command = Command::new(program.as_ref());
        command.args(arguments).current_dir(self.0.path());
        command
    }

    pub fn sched_command(&self, arguments: &[&str]) -> Command {
        self.command(env!("CARGO_BIN_EXE_sched"), arguments)
    }

    pub fn sched(&self, arguments: &[&str]) -> Ran {
        self.sched_command(arguments).output().unwrap().into()
    }

    /// Runs `sched` with arguments that hold no spaces.
    pub fn line(&self, arguments: &str) -> Ran {
        self.sched(&Vec::from_iter(arguments.split(' ')))
    }

    /// Runs a script of `sh`, in which `$0` is `sched`.
    pub fn shell(&self, script: &str) -> Ran {
        self.command("sh", &["-c", script, env!("CARGO_BIN_EXE_sched")]).output().unwrap().into()
    }

    /// The processes that run in this folder, oldest first.
    pub fn processes(&self) -> Vec<u32> {
        let (own, all) = (self.0.path().canonicalize().unwrap(), std::fs::read_dir("/proc").unwrap().flatten());
        let here = all.filter(|entry| std::fs::read_link(entry.path().join("cwd")).is_ok_and(|folder| folder == own));
        here.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).collect()
    }

    /// Waits until no process runs in this folder.
    #[track_caller]
    pub fn assert_no_process_is_left(&self) {
        let start = std::time::Instant::now();
        while !self.processes().is_empty() {
            assert!(start.elapsed().as_secs() < 30, "{:?} are left", self.processes());
            std::thread::sleep(std::time::Duration::from_millis(10));
        }
    }

    pub fn mlir_opt(&self, arguments: &[&str]) -> Ran {
        self.command(Path::new(env!("MLIR_SYS_220_PREFIX")).join("bin/mlir-opt"), arguments).output().unwrap().into()
    }

    /// Runs stock `mlir-opt` with sched's plugin.
    pub fn mlir_opt_with_plugin(&self, arguments: &[&str]) -> Ran {
        let plugin = format!("--load-pass-plugin={}", self.line("plugin").succeeds().trim());
        self.mlir_opt(&[&[plugin.as_str()], arguments].concat())
    }

    /// Asserts that stock `mlir-opt` makes the same of a schedule and a payload as `sched apply`.
    #[track_caller]
    pub fn assert_replays(&self, schedule: &str, payload: &str) {
        let library = format!("--transform-preload-library=transform-library-paths={schedule}");
        let arguments = [payload, &library, "--transform-interpreter"];
        let calls_own_pass = self.read(schedule).contains("apply_registered_pass \"sched-");
        let stock = if calls_own_pass { self.mlir_opt_with_plugin(&arguments) } else { self.mlir_opt(&arguments) };
        let stock = stock.succeeds();
        assert_eq!(self.sched(&["apply", schedule, payload]).succeeds().trim(), stock.trim());
    }
}
