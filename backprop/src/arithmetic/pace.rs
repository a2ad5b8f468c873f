//! From counted work to wall time on two real servers.
//!
//! The plan arithmetic counts how much of each resource a job takes. For each resource there is a probe: a small piece
//! of real work that takes mostly that one. The servers time the probes, and the plan counts them like any job. That gives the
//! seconds for a unit of each resource, with the servers' cores, their overlap and their link all taken in.

use std::ops::{Index, IndexMut};

use serde::{Deserialize, Serialize};

use super::calculator::{Calculator, Rounding};
use super::clear::Clear;
use super::plan::Plan;
use super::{Arithmetic, Operand, Product};
use crate::fixed::{Matrix, Range};
use crate::{Products, Result};

/// What a job spends. The unit of all but the first two is a microsecond of the CPU time in a [`Cost`](crate::Cost).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Resource {
    /// Messages that wait for the one before.
    Messages,
    /// Traffic. Of two bytes that cross on the link, one counts.
    Bytes,
    /// Work on shares in pieces that are too small to spread over cores.
    Small,
    /// The rest of the elementwise operations.
    Bulk,
    /// The rest of the products from transfers.
    Carrying,
    /// Encrypting operands, and Miller loops.
    Pairing,
    /// All that an opening takes but its walks.
    Opening,
    /// The walks.
    Walking,
}

impl Resource {
    /// All of them. A probe takes little of those after its own.
    pub const ALL: [Self; 8] = [
        Self::Messages,
        Self::Bytes,
        Self::Small,
        Self::Bulk,
        Self::Carrying,
        Self::Pairing,
        Self::Opening,
        Self::Walking,
    ];
}

/// A number for each [`Resource`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Amounts(pub(super) [f64; Resource::ALL.len()]);

impl Index<Resource> for Amounts {
    type Output = f64;

    fn index(&self, resource: Resource) -> &f64 {
        &self.0[resource as usize]
    }
}

impl IndexMut<Resource> for Amounts {
    fn index_mut(&mut self, resource: Resource) -> &mut f64 {
        &mut self.0[resource as usize]
    }
}

impl Amounts {
    fn times(&self, prices: &Self) -> f64 {
        self.0.iter().zip(prices.0).map(|(amount, price)| amount * price).sum()
    }
}

/// Work on zeros that takes mostly one resource.
#[derive(Clone, Copy)]
pub struct Probe {
    /// That resource.
    pub resource: Resource,
    /// The work is in proportion to this.
    pub size: usize,
}

impl Probe {
    /// The bytes that each server sends in turn, besides what [`Probe::run`] does.
    pub fn filler_bytes(self) -> usize {
        if self.resource == Resource::Bytes { self.size << 17 } else { 0 }
    }

    /// How its products are computed.
    pub fn products(self) -> Products {
        if self.resource == Resource::Carrying { Products::Shares } else { Products::Pairings }
    }

    /// Does the work.
    pub fn run(self, arithmetic: &mut dyn Arithmetic) -> Result<()> {
        let calc = &mut Calculator::new(arithmetic, Rounding::Nearest);
        let zeros = |rows, columns, limit| Matrix::zeros(rows, columns).within(Range::around_zero(limit));
        let (rows, inner, columns, bound) = match self.resource {
            Resource::Bytes => return Ok(()),
            Resource::Messages => return (0..self.size).try_for_each(|_| activate(calc, &zeros(1, 1, 1 << 18))),
            Resource::Small => return (0..self.size).try_for_each(|_| activate(calc, &zeros(1, 256, 1 << 18))),
            Resource::Bulk => return activate(calc, &zeros(self.size, 2048, 1 << 18)),
            Resource::Carrying => (16, 32, 32, None),
            Resource::Pairing => (16, 48, 8, Some(1000)),
            Resource::Opening => (16, 4, 16, Some(1000)),
            Resource::Walking => (8, 4, 8, Some(1 << 20)),
        };
        let (left, right) = (zeros(rows * self.size, inner, 64), zeros(inner, columns, 128));
        calc.product(Product { name: "probe".into(), left: Operand::Shared(&left), right: &right, bound }).map(drop)
    }

    /// What it takes, with the messages that it was seen to wait for.
    pub fn amounts(self, messages: u64) -> Result<Amounts> {
        let mut ignore = |_| ();
        let mut plan = Plan::new(Clear::new(&[], &mut ignore), self.products());
        self.run(&mut plan)?;
        let mut amounts = plan.work.amounts();
        amounts[Resource::Messages] = messages as f64;
        amounts[Resource::Bytes] += 2.0 * self.filler_bytes() as f64;
        Ok(amounts)
    }
}

/// The usual mix of elementwise operations.
fn activate(calc: &mut Calculator<'_>, sums: &Matrix) -> Result<()> {
    let rounded = calc.round(sums, 8)?;
    let clamped = calc.clamp(&rounded, Range::new(-64, 63))?;
    calc.square(&clamped).map(drop)
}

/// How fast two servers and their link were found to be.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Pace {
    /// The seconds from dialling until they can compute.
    pub connecting: f64,
    /// The seconds for a unit of each resource.
    pub seconds: Amounts,
}

impl Pace {
    /// The pace at which each resource's probe, with these amounts, takes these seconds. No resource takes less than none.
    pub fn fitted(connecting: f64, probes: &[(Resource, Amounts, f64)]) -> Self {
        const ROUNDS: usize = 200;
        let mut seconds = Amounts::default();
        for &(resource, amounts, measured) in probes.iter().cycle().take(ROUNDS * probes.len()) {
            seconds[resource] = (seconds[resource] + (measured - amounts.times(&seconds)) / amounts[resource]).max(0.0);
        }
        Self { connecting, seconds }
    }

    /// The wall time of a job that takes these amounts.
    pub fn wall_seconds(&self, amounts: &Amounts) -> f64 {
        self.connecting + amounts.times(&self.seconds)
    }

    /// The time until an answer comes back.
    pub fn round_trip_seconds(&self) -> f64 {
        2.0 * self.seconds[Resource::Messages]
    }

    /// The link's rate in each direction.
    pub fn bits_a_second(&self) -> f64 {
        8.0 / self.seconds[Resource::Bytes]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_fit_recovers_the_pace_of_a_near_and_of_a_distant_server() {
        for (message, byte) in [(5e-5, 1e-9), (1e-2, 8e-8)] {
            let real = Amounts([message, byte, 2e-6, 1e-6, 3e-7, 9e-7, 5e-7, 4e-6]);
            let probe = |resource| {
                let amounts =
                    Probe { resource, size: 8 }.amounts(if resource == Resource::Messages { 80 } else { 6 }).unwrap();
                (resource, amounts, amounts.times(&real))
            };
            let fitted = Pace::fitted(0.0, &Resource::ALL.map(probe)).seconds;
            assert!(fitted.0.iter().zip(real.0).all(|(found, real)| (found / real - 1.0).abs() < 1e-3), "{fitted:?}");
        }
    }
}
