//! nginx, tinyproxy, socat and openssl, each on a folder and a loopback port of its own.

use std::{
    fs,
    net::{TcpListener, TcpStream},
    path::Path,
    process::{Child, Command},
};

use tempfile::TempDir;

use crate::services::harness::eventually;

pub fn free_port() -> u16 {
    TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port()
}

/// It is killed when dropped.
pub struct Daemon(Child, #[allow(dead_code, reason = "it is deleted with the daemon")] TempDir);

impl Daemon {
    /// Runs a command line beside a file named `settings`, and waits until it listens.
    pub fn start(line: &str, settings: &str, port: u16) -> Self {
        let folder = TempDir::new().unwrap();
        fs::write(folder.path().join("settings"), settings).unwrap();
        let mut daemon = Self(command(line, folder.path()).spawn().expect(line), folder);
        eventually(line, || {
            assert_eq!(daemon.0.try_wait().unwrap(), None, "{line}");
            TcpStream::connect(("127.0.0.1", port)).ok()
        });
        daemon
    }

    /// Beside `servers` it sets only where nginx keeps its files.
    pub fn nginx(servers: &str, port: u16) -> Self {
        let folders = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"].map(|of| format!("{of}_temp_path {of};"));
        let settings = format!(
            "daemon off; master_process off; pid pid; events {{}} http {{ access_log off; {} {servers} }}",
            folders.concat()
        );
        Self::start("nginx -p . -e log -c settings", &settings, port)
    }
}

impl Drop for Daemon {
    fn drop(&mut self) {
        self.0.kill().and_then(|()| self.0.wait()).ok();
    }
}

fn command(line: &str, folder: &Path) -> Command {
    let mut words = line.split_whitespace();
    let mut command = Command::new(words.next().unwrap());
    command.args(words).current_dir(folder);
    command
}

/// Makes `NAME.pem` and `NAME.key` in `folder` with `openssl req -x509`, and returns the certificate's path.
pub fn certificate(folder: &Path, name: &str, flags: &str) -> String {
    let key = "-newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes";
    let line = format!("openssl req -x509 {key} -subj /CN={name} -keyout {name}.key -out {name}.pem {flags}");
    let output = command(&line, folder).output().expect("openssl is not installed");
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    folder.join(format!("{name}.pem")).display().to_string()
}

/// A private authority's certificate, and one that it has signed for 127.0.0.1.
pub fn authority_and_server(folder: &Path) -> [String; 2] {
    let signed = "-CA authority.pem -CAkey authority.key -addext subjectAltName=IP:127.0.0.1 \
                  -addext basicConstraints=CA:FALSE";
    [certificate(folder, "authority", ""), certificate(folder, "server", signed)]
}

pub fn key_of(certificate: &str) -> String {
    certificate.replace(".pem", ".key")
}
