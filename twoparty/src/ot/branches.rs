//! Operations that do not depend on each other, run at the same time.

use std::sync::mpsc::sync_channel;
use std::thread::JoinHandle;

use super::extension::Runs;
use super::party::Party;
use super::stock::Stock;
use crate::link::Link;
use crate::{Error, Result};

/// What a branch leaves to the next one in its place. Its transfers are its own, so none is used twice.
struct Rest {
    runs: Runs,
    stock: Stock,
    branches: Branches,
}

/// A party's branches. The last to start is the first to finish, so its place is the number that run before it.
#[derive(Default)]
pub(super) struct Branches {
    running: Vec<JoinHandle<Result<Rest>>>,
    /// The next place is the last.
    resting: Vec<Rest>,
}

const BROKEN: Error = Error::Malformed("branch of the job");

impl Party<'_> {
    /// Starts `work`, which goes on while this party waits for the other.
    pub fn start_branch(&mut self, work: impl FnOnce(&mut Party<'_>) -> Result<()> + Send + 'static) -> Result<()> {
        let mut channel = self.link.open_branch()?;
        let Rest { runs, stock, branches } = match self.branches.resting.pop() {
            Some(rest) => rest,
            None => Rest {
                runs: self.runs.of_branch(self.branches.running.len()).ok_or(BROKEN)?,
                stock: Stock::default(),
                branches: Branches::default(),
            },
        };
        let (chooser, sender, hash) = (self.chooser.clone(), self.sender.clone(), self.hash.clone());
        let (role, chooses_next) = (self.role, self.chooses_next);
        let thread = std::thread::Builder::new().spawn(move || {
            let link = Link::new(&mut channel);
            let mut party = Party { role, link, chooser, sender, hash, runs, stock, branches, chooses_next };
            work(&mut party)?;
            party.link.flush()?;
            Ok(Rest { runs: party.runs, stock: party.stock, branches: party.branches })
        });
        self.branches.running.push(thread.map_err(Error::Host)?);
        Ok(())
    }

    /// Waits for the branch that was started last.
    pub fn finish_branch(&mut self) -> Result<()> {
        self.link.close_branch()?;
        let rest = self.branches.running.pop().ok_or(BROKEN)?.join().map_err(|_| BROKEN)??;
        self.branches.resting.push(rest);
        Ok(())
    }

    /// Both results, in the time of the longer. That should be `main`, since the turn afterwards is its own.
    pub fn alongside<A: Send + 'static, B>(
        &mut self,
        branch: impl FnOnce(&mut Party<'_>) -> Result<A> + Send + 'static,
        main: impl FnOnce(&mut Self) -> Result<B>,
    ) -> Result<(A, B)> {
        let (give, take) = sync_channel(1);
        self.start_branch(move |party| give.send(branch(party)?).map_err(|_| BROKEN))?;
        let own = main(self)?;
        self.finish_branch()?;
        Ok((take.recv().map_err(|_| BROKEN)?, own))
    }
}
