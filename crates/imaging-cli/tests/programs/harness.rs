//! Runs the program in a temporary folder, as a user would.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};
use tempfile::TempDir;

/// A temporary working folder.
pub struct Folder(TempDir);

impl Folder {
    pub fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        fs::write(self.path(name), content).unwrap();
    }

    /// Copies `files` of a folder of the data set here.
    pub fn fetch(&self, folder: &str, files: &[&str]) {
        let data = env::var_os("IMAGING_DATA").expect("IMAGING_DATA");
        for name in files {
            self.write(name, fs::read(Path::new(&data).join(folder).join(name)).unwrap());
        }
    }

    /// Runs `SUBCOMMAND ARGUMENT…`, which must succeed, and returns all that it printed.
    #[track_caller]
    pub fn run(&self, command: &str) -> String {
        let (success, printed, errors) = self.execute(command);
        assert!(success, "`{command}` failed: {errors}");
        printed + &errors
    }

    /// Runs `SUBCOMMAND ARGUMENT…`, which must fail with one line, and returns that line.
    #[track_caller]
    pub fn refuse(&self, command: &str) -> String {
        let (success, printed, errors) = self.execute(command);
        assert!(!success, "`{command}` succeeded: {printed}");
        assert!(errors.starts_with("error: ") && errors.lines().count() == 1, "{errors}");
        errors
    }

    /// Runs every command in the `sh` blocks of `docs/{page}`, in order, and returns each with what
    /// it printed.
    #[track_caller]
    pub fn follow(&self, page: &str) -> Vec<(String, String)> {
        let docs = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../docs");
        let text = fs::read_to_string(docs.join(page)).unwrap().replace("\\\n", " ");
        let blocks = text.split("```sh\n").skip(1).map(|rest| rest.split("```").next().unwrap());
        let lines = blocks.flat_map(str::lines).map(|line| line.split('#').next().unwrap().trim());
        let mut results = Vec::new();
        for line in lines.filter(|line| !line.is_empty()) {
            let Some(command) = line.strip_prefix("compressive-imaging ") else {
                panic!("{page}: `{line}` does not run the program; put it in a `text` block");
            };
            results.push((command.to_owned(), self.run(command)));
        }
        assert!(!results.is_empty(), "{page} has no commands");
        results
    }

    fn execute(&self, command: &str) -> (bool, String, String) {
        let mut program = Command::new(env!("CARGO_BIN_EXE_compressive-imaging"));
        let output =
            program.args(command.split_whitespace()).current_dir(&self.0).output().unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        (output.status.success(), text(output.stdout), text(output.stderr))
    }
}
