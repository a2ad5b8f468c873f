//! An owner's home folder, and the commands that run on it.

use std::process::{Child, Command, Output, Stdio};

use owner::{Client, Home, RegisterOptions};
use protocol::Standing;
use tempfile::TempDir;

use super::harness::Consortium;
use crate::PROGRAMS;

pub struct Desk(pub TempDir);

impl Desk {
    pub fn empty() -> Self {
        Self(TempDir::new().unwrap())
    }

    /// Registered and activated.
    pub fn active(services: &Consortium) -> Self {
        let desk = Self::empty();
        let options = RegisterOptions {
            organisation: "West Hospital".into(),
            contact: "data@example.org".into(),
            trust_agent: services.trust_agent.url(""),
            cloud: services.cloud.url(""),
            ..RegisterOptions::default()
        };
        desk.home().register(&options).unwrap();
        services.set_standing(&desk.client(), Standing::Active);
        desk
    }

    pub fn home(&self) -> Home {
        Home::new(Some(self.0.path().into()))
    }

    pub fn client(&self) -> Client {
        self.home().client().unwrap()
    }

    /// `blindprop` in this folder, without the environment's proxies. The words of `wrapper` come before the program.
    pub fn command(&self, wrapper: &[&str], arguments: &str) -> Command {
        let words = [wrapper, &[PROGRAMS, "blindprop", "--json", "--home", "."]].concat();
        let mut command = Command::new(words[0]);
        command.args(&words[1..]).args(arguments.split_whitespace()).current_dir(&self.0);
        command.env_clear().envs(std::env::var_os("PATH").map(|path| ("PATH", path)));
        command.stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    pub fn run(&self, arguments: &str) -> Output {
        self.command(&[], arguments).output().unwrap()
    }

    pub fn run_at_once(&self, commands: &[&str]) -> Vec<Output> {
        let running: Vec<Child> = commands.iter().map(|one| self.command(&[], one).spawn().unwrap()).collect();
        running.into_iter().map(|child| child.wait_with_output().unwrap()).collect()
    }
}
