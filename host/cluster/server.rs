//! Creates, configures, starts and stops the server through its own programs.

use std::fs::{self, File};
use std::io::Write;
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};

use super::account::Account;
use super::binaries;
use super::error::{At, ClusterError};
use super::home::{Home, SOCKET_NAME};
use super::watchdog::Watchdog;

const DRAFT: &str = "data.new";
const LOG: &str = "server.log";
const SETTINGS: &str = "turnwise.conf";

#[derive(Debug)]
pub(super) struct Server {
    // Fields drop in order: the watchdog stops the server before its home goes.
    watchdog: Watchdog,
    home: Home,
    account: Account,
    binaries: PathBuf,
}

impl Server {
    /// A stopped server with its data folder and settings in place. `primary` is the socket folder
    /// of the server that a new one replicates.
    pub fn prepare(
        folder: Option<&Path>,
        primary: Option<&Path>,
        settings: &[(String, String)],
    ) -> Result<Self, ClusterError> {
        let account = Account::choose()?;
        let home = match folder {
            Some(folder) => Home::persistent(folder, &account)?,
            None => Home::temporary(&account)?,
        };
        let binaries = binaries::find(home.major())?;
        let pg_ctl = binaries.join("pg_ctl");
        account.check_reach(&pg_ctl)?;
        let watchdog = Watchdog::spawn(&account, &pg_ctl, &home).at("/bin/sh")?;
        let server = Self {
            watchdog,
            home,
            account,
            binaries,
        };
        if server.home.major().is_none() {
            server.create_data(primary)?;
        }
        // A server outlives its owner if the watchdog was killed too.
        server.stop()?;
        server.configure(settings)?;
        Ok(server)
    }

    pub fn socket_dir(&self) -> &Path {
        &self.home.socket_dir
    }

    pub fn url(&self) -> String {
        let socket_dir = self.socket_dir().display();
        format!("postgres://postgres@localhost:5432/postgres?host={socket_dir}")
    }

    pub fn start(&self) -> Result<(), ClusterError> {
        if self.is_running() {
            return Ok(());
        }
        self.run("pg_ctl", &["start", "--silent", "--log", LOG])
    }

    pub fn stop(&self) -> Result<(), ClusterError> {
        if !self.is_running() {
            return Ok(());
        }
        self.run("pg_ctl", &["stop", "--silent", "--mode", "immediate"])
    }

    /// Tries the socket that the pid file names: after a crash, its pid may be anyone's.
    fn is_running(&self) -> bool {
        let pid_file = fs::read_to_string(self.home.data().join("postmaster.pid"));
        let pid_file = pid_file.unwrap_or_default();
        let socket_dir = pid_file.lines().nth(4).map(Path::new);
        socket_dir.is_some_and(|folder| UnixStream::connect(folder.join(SOCKET_NAME)).is_ok())
    }

    /// Builds the data folder under another name, so that a crash never leaves half of one.
    fn create_data(&self, primary: Option<&Path>) -> Result<(), ClusterError> {
        let draft = self.home.root.join(DRAFT);
        if draft.exists() {
            fs::remove_dir_all(&draft).at(&draft)?;
        }
        match primary {
            Some(primary) => self.copy_data(primary)?,
            None => self.init_data(&draft)?,
        }
        fs::rename(&draft, self.home.data()).at(&draft)
    }

    fn copy_data(&self, primary: &Path) -> Result<(), ClusterError> {
        let host = primary.to_string_lossy();
        let mut arguments = vec![
            "--pgdata",
            DRAFT,
            "--host",
            &host,
            "--port=5432",
            "--username=postgres",
            "--checkpoint=fast",
            "--no-manifest",
            "--write-recovery-conf",
        ];
        if self.home.lock.is_none() {
            arguments.push("--no-sync");
        }
        self.run("pg_basebackup", &arguments)
    }

    fn init_data(&self, draft: &Path) -> Result<(), ClusterError> {
        let mut arguments = vec![
            "--pgdata",
            DRAFT,
            "--username=postgres",
            "--encoding=UTF8",
            "--locale=C",
            "--auth-local=trust",
            "--auth-host=reject",
        ];
        if self.home.lock.is_none() {
            arguments.push("--no-sync");
        }
        self.run("initdb", &arguments)?;
        let path = draft.join("postgresql.conf");
        let mut file = File::options().append(true).open(&path).at(&path)?;
        writeln!(file, "include '{SETTINGS}'")
            .and_then(|()| file.sync_all())
            .at(&path)
    }

    fn configure(&self, settings: &[(String, String)]) -> Result<(), ClusterError> {
        let socket_dir = self.socket_dir().to_string_lossy();
        // These come last, and so win.
        let private = [
            ("listen_addresses", ""),
            ("port", "5432"),
            ("unix_socket_directories", &socket_dir),
            ("unix_socket_permissions", "0700"),
        ];
        let text: String = settings
            .iter()
            .map(|(name, value)| (name.as_str(), value.as_str()))
            .chain(private)
            .map(|(name, value)| {
                let value = value
                    .replace('\\', r"\\")
                    .replace('\'', "''")
                    .replace('\n', r"\n");
                format!("{name} = '{value}'\n")
            })
            .collect();
        let path = self.home.data().join(SETTINGS);
        fs::write(&path, text).at(&path)?;
        self.account.take_over(&path)
    }

    fn run(&self, program: &'static str, arguments: &[&str]) -> Result<(), ClusterError> {
        let mut path = self.binaries.join(program);
        if !path.exists() {
            // A folder on PATH may hold links to only some of the programs.
            let server = self.binaries.join("postgres");
            path = server.canonicalize().at(&server)?.with_file_name(program);
        }
        // pg_ctl pastes its arguments into a shell command, so no path of the caller's is one.
        let output = self
            .account
            .command(&path)
            .args(arguments)
            .current_dir(&self.home.root)
            .env("PGDATA", self.home.data())
            .stdin(self.watchdog.leash().at(&path)?)
            .output()
            .at(&path)?;
        if output.status.success() {
            return Ok(());
        }
        let output = String::from_utf8_lossy(&output.stderr).into_owned() + &self.end_of_log();
        Err(ClusterError::Failed {
            program,
            output: output.trim().to_owned(),
        })
    }

    fn end_of_log(&self) -> String {
        let log = fs::read(self.home.root.join(LOG)).unwrap_or_default();
        let log = String::from_utf8_lossy(&log);
        let lines: Vec<&str> = log.lines().collect();
        lines[lines.len().saturating_sub(5)..].join("\n")
    }
}
