//! Jobs whose tasks go through a real NATS server. `cargo test -- --ignored workers` needs `nats-server` on the PATH.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Output, Stdio};
use std::time::{Duration, Instant};

use crate::{PROGRAMS, assert_refused, json_result, write_csv};

/// The 24 x 24 tiles of this job are several times the payload limit below.
const JOB: &str = "blindprop-demo train data.csv --json --hidden 24 --epochs 2 --batch 24 --holdout 0";
const CONFIG: &str =
    "jetstream {store_dir: store}, max_payload: 128KB, authorization {user: cloud, password: \"p@ss\"}";

/// A process whose standard error is in a file. It is killed when dropped.
struct Process(Child, PathBuf);

impl Process {
    fn start(command: &mut Command, folder: &Path) -> Self {
        let (file, log): (File, _) = tempfile::NamedTempFile::new_in(folder).unwrap().keep().unwrap();
        Self(command.current_dir(folder).stdout(Stdio::piped()).stderr(file).spawn().unwrap(), log)
    }

    /// The rest of the line, once the log has `text` this many times. The deadline only turns a hang into a failure.
    #[track_caller]
    fn says(&mut self, text: &str, times: usize) -> String {
        let deadline = Instant::now() + Duration::from_secs(300);
        loop {
            let (ended, log) = (self.0.try_wait().unwrap().is_some(), fs::read_to_string(&self.1).unwrap());
            if let Some((rest, _)) = log.split(text).nth(times).and_then(|rest| rest.split_once('\n')) {
                return rest.into();
            }
            assert!(!ended && Instant::now() < deadline, "no {text:?} in:\n{log}");
            std::thread::sleep(Duration::from_millis(10));
        }
    }

    fn output(&mut self) -> Output {
        let stdout = std::io::read_to_string(self.0.stdout.take().unwrap()).unwrap().into();
        Output { status: self.0.wait().unwrap(), stdout, stderr: fs::read(&self.1).unwrap() }
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.0.kill().ok();
        self.0.wait().ok();
    }
}

fn with_data() -> tempfile::TempDir {
    let folder = tempfile::tempdir().unwrap();
    let row = |row| format!("{}.5,{},{}", row * 7 % 30, ["u", "v"][row % 2], row * 7 % 30 > 14);
    write_csv(folder.path(), "data.csv", "x,group,y", 0..72, row);
    folder
}

/// The server, and its port.
fn nats(folder: &Path, config: &str, port: &str) -> (Process, String) {
    fs::write(folder.join("nats.conf"), config).unwrap();
    let arguments = ["--config", "nats.conf", "--addr", "127.0.0.1", "--port", port];
    let mut server = Process::start(Command::new("nats-server").args(arguments), folder);
    let port = server.says("client connections on 127.0.0.1:", 1);
    (server, port)
}

/// With the folder as home, programs share the default worker key there.
fn start(folder: &Path, arguments: &str) -> Process {
    Process::start(Command::new(PROGRAMS).args(arguments.split(' ')).env("HOME", folder), folder)
}

#[test]
#[ignore = "needs nats-server"]
fn the_model_is_the_clear_one_though_a_worker_and_nats_are_killed() {
    let folder = with_data();
    let folder = folder.path();
    let (server, port) = nats(folder, CONFIG, "-1");
    let url = format!("--nats-url nats://cloud:p%40ss@127.0.0.1:{port}");
    let worker = format!("blindprop-cloud worker --log-level debug {url}");

    let other_home = tempfile::tempdir().unwrap();
    let mut stranger = start(other_home.path(), &worker);
    stranger.says("ready to work", 1);
    let mut job = start(folder, &format!("{JOB} {url}"));
    job.says("no worker is alive", 1);

    start(folder, &worker).says("answered a task", 8);
    job.says("no worker is alive", 2);

    let mut workers = [start(folder, &worker), start(folder, &worker)];
    workers.iter_mut().for_each(|worker| drop(worker.says("answered a task", 4)));
    drop(server);
    let _server = nats(folder, CONFIG, &port);
    workers[0].says("ready to work", 2);

    let (encrypted, clear) =
        (json_result(job.output()), json_result(start(folder, &format!("{JOB} --clear")).output()));
    assert_eq!(encrypted["model_sha256"].as_str().unwrap(), clear["model_sha256"]);
    assert!(!fs::read_to_string(&stranger.1).unwrap().contains("answered a task"));
}

#[test]
#[ignore = "needs nats-server"]
fn an_unfit_server_is_refused_with_a_remedy() {
    let folder = with_data();
    let folder = folder.path();
    for (config, remedy) in
        [("", "nats-server -js"), ("jetstream {store_dir: store}, max_payload: 32KB", "max_payload")]
    {
        let (_server, port) = nats(folder, config, "-1");
        assert_refused(start(folder, &format!("{JOB} --nats-url nats://127.0.0.1:{port}")).output(), &[remedy]);
    }
    let (_server, port) = nats(folder, CONFIG, "-1");
    let output =
        start(folder, &format!("blindprop-cloud worker --nats-url nats://cloud:hush@127.0.0.1:{port}")).output();
    assert!(!String::from_utf8_lossy(&output.stderr).contains("hush"));
    assert_refused(output, &["cannot connect to NATS", "authorization"]);
}

#[test]
fn a_bad_url_or_key_file_is_refused_before_any_connection() {
    let folder = with_data();
    let worker = |flags: &str| start(folder.path(), &format!("blindprop-cloud worker --nats-url {flags}")).output();
    assert_refused(worker("ftp://nats.invalid"), &["nats://HOST"]);
    assert_refused(worker("nats://nats.invalid --worker-key absent"), &["absent is missing"]);
    assert_refused(worker("nats://nats.invalid --worker-key data.csv"), &["data.csv is not a worker key"]);
}
