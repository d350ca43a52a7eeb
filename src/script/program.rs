//! A user's command, and the environment in which it starts.
//!
//! File names and settings reach a child only as variables, never as part of its command.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Component, Path, PathBuf};
use std::process::{self, Command, Stdio};
use std::time::{SystemTime, UNIX_EPOCH};
use std::{fmt, io};

use crate::store::{Stores, is_remote};
use crate::{Cancel, Error, Result, Turn, excerpt};
use rustix::io::Errno;

use super::aliases::variable_names;
use super::lines::LineEnds;
use super::process::{Process, SHELL};
use super::reports::Reporter;

/// Settings that change with the other inputs or the output. A task whose lines are cached is not
/// shown them, so that those lines cannot depend on them.
pub(crate) const JOB_WIDE_SETTINGS: [&str; 3] = [
    "mapreduce.input.fileinputformat.inputdir",
    "mapreduce.job.maps",
    "mapreduce.output.fileoutputformat.outputdir",
];
/// A cached task's output folder, in which no file can be made: a later job would lack that file.
const NO_OUTPUT_FOLDER: &str = "/dev/null/mappers-cannot-write-files-under-cache";

pub(crate) struct Program {
    /// `mapper`, `combiner` or `reducer`.
    pub role: &'static str,
    /// As the user wrote it.
    pub text: OsString,
    pub path: PathBuf,
    pub arguments: Vec<OsString>,
}

impl Program {
    pub(crate) fn shell(role: &'static str, text: &OsStr) -> Self {
        Self {
            role,
            text: text.into(),
            path: SHELL.into(),
            arguments: vec!["-c".into(), text.into()],
        }
    }
}

impl fmt::Display for Program {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "the {} `{}`", self.role, excerpt(self.text.as_bytes()))
    }
}

/// What all the children of a job have in common.
pub(crate) struct Environment {
    /// Where they run, if not in our own working folder.
    pub folder: Option<PathBuf>,
    /// Hadoop settings, by their new names.
    pub settings: Vec<(String, OsString)>,
    /// Variables that are set last, for map tasks and for reduce tasks.
    pub map_variables: Vec<(OsString, OsString)>,
    pub reduce_variables: Vec<(OsString, OsString)>,
    pub line_ends: LineEnds,
    pub reporter: Reporter,
    pub forgives_exit_status: bool,
    /// What to try when `grep` has found nothing.
    pub grep_hint: &'static str,
}

/// The task that a child works for.
pub(crate) struct TaskInfo {
    pub number: usize,
    /// A map task's file, and its start and length there.
    pub input: Option<(PathBuf, u64, u64)>,
    /// Where the output folder is being built.
    pub output_folder: Option<PathBuf>,
    pub cancel: Cancel,
    pub turn: Turn,
    /// A limit on its lines below the engine's.
    pub record_limit: Option<usize>,
    /// Whether a later job may reuse its lines, and not run it.
    pub is_cached: bool,
}

impl fmt::Display for TaskInfo {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Some((path, start, _)) = &self.input else {
            return write!(f, "partition {}", self.number);
        };
        write!(f, "'{}'", crate::printable(path.as_os_str().as_bytes()))?;
        match start {
            0 => Ok(()),
            _ => write!(f, " from byte {start}"),
        }
    }
}

impl TaskInfo {
    fn settings(&self) -> Vec<(&'static str, OsString)> {
        static STAMP: std::sync::LazyLock<String> = std::sync::LazyLock::new(|| {
            let now = SystemTime::now().duration_since(UNIX_EPOCH);
            format!(
                "local{}{}_0001",
                now.unwrap_or_default().as_secs(),
                process::id()
            )
        });
        let kind = if self.input.is_some() { 'm' } else { 'r' };
        let task = format!("{}_{kind}_{:06}", *STAMP, self.number);
        let mut settings = vec![
            ("mapreduce.job.id", format!("job_{}", *STAMP).into()),
            ("mapreduce.task.id", format!("task_{task}").into()),
            (
                "mapreduce.task.attempt.id",
                format!("attempt_{task}_0").into(),
            ),
            ("mapreduce.task.partition", self.number.to_string().into()),
            ("mapreduce.task.ismap", (kind == 'm').to_string().into()),
        ];
        if let Some((path, start, len)) = &self.input {
            let file = if path == Path::new("-") {
                path.into()
            } else {
                file_uri(path)
            };
            settings.extend([
                ("mapreduce.map.input.file", file),
                ("mapreduce.map.input.start", start.to_string().into()),
                ("mapreduce.map.input.length", len.to_string().into()),
            ]);
        }
        let folder = self
            .output_folder
            .as_deref()
            .map(|folder| match self.is_cached {
                true => file_uri(Path::new(NO_OUTPUT_FOLDER)),
                false => file_uri(folder),
            });
        settings.extend(folder.map(|uri| ("mapreduce.task.output.dir", uri)));
        settings
    }
}

/// A path as Hadoop prints it: absolute, without dots, and not percent-encoded.
pub(crate) fn file_uri(path: &Path) -> OsString {
    if is_hdfs(path) {
        let stores = Stores::default();
        let resolved = stores.of(path).ok().and_then(|it| it.resolve(path).ok());
        return resolved.unwrap_or_else(|| path.into()).into();
    } else if is_remote(path) {
        return path.into();
    }
    let absolute = std::path::absolute(path).unwrap_or_else(|_| path.into());
    let mut plain = PathBuf::new();
    for part in absolute.components() {
        match part {
            Component::ParentDir => drop(plain.pop()),
            _ => plain.push(part),
        }
    }
    OsString::from_iter([OsStr::new("file:"), plain.as_os_str()])
}

pub(crate) fn is_hdfs(path: &Path) -> bool {
    let scheme = path.as_os_str().as_bytes().get(..5);
    is_remote(path) && scheme.is_some_and(|it| it.eq_ignore_ascii_case(b"hdfs:"))
}

impl Environment {
    /// Starts a child with three pipes.
    pub(crate) fn spawn(&self, program: &Program, task: &TaskInfo) -> Result<Process> {
        let spawn = |command: &mut Command| {
            Process::start(
                self.prepare(command.args(&program.arguments), task),
                &task.cancel,
            )
        };
        let spawned = match spawn(&mut Command::new(&program.path)) {
            // A script with no `#!` line is a shell script.
            Err(cause) if Errno::from_io_error(&cause) == Some(Errno::NOEXEC) => {
                spawn(Command::new(SHELL).arg(&program.path))
            }
            spawned => spawned,
        };
        spawned.map_err(|cause| cannot_start(program, cause))
    }

    fn prepare<'c>(&self, command: &'c mut Command, task: &TaskInfo) -> &'c mut Command {
        let of_task = task.settings();
        let of_job = self.settings.iter().map(|(key, value)| (&**key, value));
        let of_job = of_job.filter(|(key, _)| !(task.is_cached && JOB_WIDE_SETTINGS.contains(key)));
        for (key, value) in of_job.chain(of_task.iter().map(|(key, value)| (*key, value))) {
            command.envs(variable_names(key).map(|name| (name, value)));
        }
        let variables = match task.input {
            Some(_) => &self.map_variables,
            None => &self.reduce_variables,
        };
        command.envs(variables.iter().map(|(name, value)| (name, value)));
        if let Some(folder) = &self.folder {
            command.current_dir(folder).env("PWD", folder);
        }
        let command = command.stdin(Stdio::piped()).stdout(Stdio::piped());
        command.stderr(Stdio::piped())
    }
}

fn cannot_start(program: &Program, cause: io::Error) -> Error {
    let errno = Errno::from_io_error(&cause);
    let error = Error::io("start", &program.path, cause).at(program);
    match errno {
        Some(Errno::NOENT) => error.with_hint(NO_INTERPRETER),
        Some(Errno::MFILE) => error.with_hint("raise `ulimit -n`, or lower --threads"),
        _ => error,
    }
}

pub(crate) const NO_INTERPRETER: &str = "if it is a script, check its #! line: the interpreter must exist, and the line must not end in CRLF";
