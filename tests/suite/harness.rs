//! Runs shell commands in a scratch folder, with `kway` and the examples on the path.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};

use tempfile::TempDir;

/// The text of files, by their paths within a folder.
pub type Tree = BTreeMap<String, String>;

pub struct Scratch(TempDir);

impl Scratch {
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    pub fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.0.path().join(name)
    }

    /// Writes a file, and any folders above it.
    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> PathBuf {
        let path = self.path(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, content).unwrap();
        path
    }

    pub fn read(&self, name: &str) -> Vec<u8> {
        fs::read(self.path(name)).unwrap()
    }

    /// The names in a folder, hidden ones included, in order.
    pub fn list(&self, folder: &str) -> Vec<String> {
        let entries = fs::read_dir(self.path(folder)).unwrap();
        let names = entries.map(|entry| entry.unwrap().file_name().to_string_lossy().into_owned());
        let mut names: Vec<_> = names.collect();
        names.sort();
        names
    }

    /// Every file in a folder and below it.
    pub fn tree(&self, folder: &str) -> Tree {
        let mut tree = Tree::new();
        for name in self.list(folder) {
            let path = format!("{folder}/{name}");
            if self.path(&path).is_dir() {
                let below = self.tree(&path).into_iter();
                tree.extend(below.map(|(rest, text)| (format!("{name}/{rest}"), text)));
            } else {
                tree.insert(name, String::from_utf8_lossy(&self.read(&path)).into());
            }
        }
        tree
    }

    /// Checks a folder's files. A failure names the `case` and the file, as the texts may be long.
    #[track_caller]
    pub fn assert_tree(&self, folder: &str, wanted: &Tree, case: &str) {
        let found = self.tree(folder);
        let mut names = found.keys().chain(wanted.keys());
        let differing = names.find(|&name| found.get(name) != wanted.get(name));
        assert_eq!(differing, None, "{case}");
    }

    /// `program` as it would run in the folder. `$DATA` is the project's `datasets`.
    pub fn command(&self, program: &str) -> Command {
        let built = Path::new(env!("CARGO_BIN_EXE_kway"))
            .parent()
            .unwrap()
            .display();
        let mut command = Command::new(program);
        command
            .current_dir(self.0.path())
            .env(
                "PATH",
                format!(
                    "{built}:{built}/examples:{}",
                    std::env::var("PATH").unwrap()
                ),
            )
            .env("LC_ALL", "C")
            .env("DATA", concat!(env!("CARGO_MANIFEST_DIR"), "/datasets"))
            .stdin(Stdio::null());
        command
    }

    /// Runs a script under `bash -e -o pipefail`.
    pub fn attempt(&self, script: &str) -> Output {
        self.command("bash")
            .args(["-eo", "pipefail", "-c", script])
            .output()
            .unwrap()
    }

    /// What a script prints. It must succeed.
    #[track_caller]
    pub fn bytes(&self, script: &str) -> Vec<u8> {
        let output = self.attempt(script);
        let said = String::from_utf8_lossy(&output.stderr);
        assert!(
            output.status.success(),
            "`{script}` ended with {}: {said}",
            output.status
        );
        output.stdout
    }

    /// The same, as text.
    #[track_caller]
    pub fn run(&self, script: &str) -> String {
        String::from_utf8(self.bytes(script)).unwrap()
    }

    /// Checks that a script exits 2, without a panic, and that its message has each of `words`.
    #[track_caller]
    pub fn refuses(&self, script: &str, words: &[&str]) {
        let output = self.attempt(script);
        let said = String::from_utf8_lossy(&output.stderr);
        assert_eq!(output.status.code(), Some(2), "`{script}` said: {said}");
        assert!(!said.contains("panicked"), "`{script}` said: {said}");
        for word in words {
            assert!(
                said.contains(word),
                "`{script}` did not say '{word}': {said}"
            );
        }
    }

    /// One figure of a `--stats-file`.
    #[track_caller]
    pub fn figure(&self, stats_file: &str, name: &str) -> u64 {
        let figures: serde_json::Value = serde_json::from_slice(&self.read(stats_file)).unwrap();
        figures[name].as_u64().unwrap()
    }
}
