//! The operations on shares, as the programs call them.

use backprop::arithmetic::{Branch, Elementwise};
use backprop::fixed::{Matrix, Range, Words};

use crate::Error;
use crate::ot::party::Party;

impl Elementwise for Party<'_> {
    fn multiply(&mut self, narrow: &Matrix, wide: &Matrix) -> backprop::Result<Words> {
        Ok(Party::multiply(self, narrow.words(), narrow.range(), wide.words())?)
    }

    fn shift(&mut self, x: &Matrix, bits: u32) -> backprop::Result<Words> {
        Ok(Party::shift(self, x.words(), bits)?)
    }

    fn compare(&mut self, x: &Matrix, thresholds: &[i64]) -> backprop::Result<Vec<Words>> {
        Ok(Party::compare(self, x.words(), x.range(), thresholds)?)
    }

    fn clamp(&mut self, x: &Matrix, bits: u32, limits: Range, with_slope: bool) -> backprop::Result<Vec<Words>> {
        Ok(Party::clamp(self, x.words(), x.range(), bits, limits, with_slope)?)
    }

    fn start_branch(&mut self, branch: Branch) -> backprop::Result<()> {
        Ok(Party::start_branch(self, |party| Ok(branch(party)?))?)
    }

    fn finish_branch(&mut self) -> backprop::Result<()> {
        Ok(Party::finish_branch(self)?)
    }

    fn look_up(&mut self, x: &Matrix, tables: &[Vec<i64>]) -> backprop::Result<Vec<Words>> {
        Ok(Party::look_up(self, x.words(), x.range(), tables)?)
    }

    fn reveal(&mut self, bit: &Matrix) -> backprop::Result<bool> {
        Ok(Party::reveal(self, *bit.words().first().ok_or(Error::Malformed("bit"))?)?)
    }
}
