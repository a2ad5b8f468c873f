//! Matrix products, each in the way that the job has chosen for it.

use std::borrow::Cow;

use backprop::arithmetic::{Operand, Product, Ring};
use backprop::fixed::{Matrix, Range, Words};

use super::sides::Secure;
use super::transferred;
use crate::{Error, Result};

impl Secure<'_> {
    pub(super) fn multiply_matrices(&mut self, all: &[Product<'_>]) -> Result<Vec<Words>> {
        let (products, ring) = (self.products, Ring::of(all, self.products));
        let (paired, transferred): (Vec<_>, Vec<_>) = all.iter().partition(|product| product.is_paired(products));
        let mut transferred = self.transfer(&transferred, ring)?.into_iter();
        let mut paired = if paired.is_empty() { Vec::new() } else { self.pair(&paired, ring)? }.into_iter();
        let result =
            |product: &Product<'_>| if product.is_paired(products) { paired.next() } else { transferred.next() };
        let mut results: Vec<Words> =
            all.iter().map(result).collect::<Option<_>>().ok_or(Error::Malformed("product"))?;
        if ring == Ring::Narrow {
            let narrow: Vec<(&[i64], Range)> =
                results.iter().zip(all).map(|(own, of)| (&own[..], of.range())).collect();
            let wide = self.party.widen_to_words(&narrow)?;
            results
                .iter_mut()
                .flat_map(|words| words.iter_mut())
                .zip(wide.iter())
                .for_each(|(word, &wide)| *word = wide);
        }
        Ok(results)
    }

    fn transfer(&mut self, products: &[&Product<'_>], ring: Ring) -> Result<Vec<Words>> {
        let mut lefts: Vec<Cow<'_, Matrix>> = Vec::new();
        for product in products {
            lefts.push(match &product.left {
                Operand::Shared(left) => Cow::Borrowed(left),
                Operand::Packed { name, rows, range } => {
                    Cow::Owned(self.stored_shares(name, (*rows, product.right.rows()), *range)?)
                }
            });
        }
        let each = lefts.iter().zip(products).map(|(left, of)| (&**left, of.right, of.transfers(ring.bits(of))));
        transferred::multiply(&mut self.party, &Vec::from_iter(each))
    }
}
