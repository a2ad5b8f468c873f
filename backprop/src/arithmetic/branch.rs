//! Work that does not depend on other work, so that both share the waits for the other server.

use std::sync::mpsc::sync_channel;

use super::calculator::{Calculator, Rounding};
use super::{Arithmetic, Elementwise, Product};
use crate::fixed::Words;
use crate::{Error, Result};

/// Elementwise work that is left for later, for a branch, or undone.
pub type Deferred<T> = Box<dyn FnOnce(&mut Calculator<'_>) -> Result<T> + Send>;

/// All that a branch can do.
struct WithoutProducts<'a> {
    elementwise: &'a mut dyn Elementwise,
    holds_constants: bool,
}

impl Arithmetic for WithoutProducts<'_> {
    fn holds_constants(&self) -> bool {
        self.holds_constants
    }

    fn elementwise(&mut self) -> &mut dyn Elementwise {
        self.elementwise
    }

    fn products(&mut self, _: &[Product<'_>]) -> Result<Vec<Words>> {
        Err(Error::Malformed("program: a branch has no products"))
    }
}

impl Calculator<'_> {
    /// Both results, in the time of the longer, which should be `main`. The branch rounds without dither.
    pub fn alongside<A: Send + 'static, B>(
        &mut self,
        branch: impl FnOnce(&mut Calculator<'_>) -> Result<A> + Send + 'static,
        main: impl FnOnce(&mut Self) -> Result<B>,
    ) -> Result<(A, B)> {
        const LOST: Error = Error::Malformed("result of a branch");
        let ((give, take), holds_constants) = (sync_channel(1), self.arithmetic.holds_constants());
        self.arithmetic.elementwise().start_branch(Box::new(move |elementwise| {
            let mut arithmetic = WithoutProducts { elementwise, holds_constants };
            give.send(branch(&mut Calculator::new(&mut arithmetic, Rounding::Nearest))?).map_err(|_| LOST)
        }))?;
        let own = main(self)?;
        self.arithmetic.elementwise().finish_branch()?;
        Ok((take.recv().map_err(|_| LOST)?, own))
    }
}
