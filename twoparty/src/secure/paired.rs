//! BGN products: pairings in the cloud, then an opening into shares, tile by tile.
//!
//! Each border leaves as soon as its tile is done, so the trust agent walks while the cloud still multiplies.

use std::ops::Range;

use backprop::PROGRAM_VERSION;
use backprop::arithmetic::{MAX_OPENED, Operand, Product, Ring, TILE};
use backprop::fixed::{Matrix, Words};
use bgn::{Blinded, Border, Ciphertext, Walk};

use super::operands::{Lifted, lift};
use super::sides::{Cloud, Secure, Side, TrustAgent};
use crate::link::Link;
use crate::opening::Opening;
use crate::ot::party::Role;
use crate::tiles::tiles;
use crate::work::Multiply;
use crate::{Error, RecordKind, Result, Tally};

/// A product with this party's integer shares of the operands that are not stored.
struct Job<'p> {
    product: &'p Product<'p>,
    left: Option<Lifted>,
    right: Lifted,
}

/// The rows and columns of each tile of a product, row by row.
fn grid(product: &Product<'_>) -> impl Iterator<Item = (Range<usize>, Range<usize>)> {
    let columns = tiles(product.right.columns(), TILE.1);
    tiles(product.rows(), TILE.0).flat_map(move |rows| columns.clone().map(move |columns| (rows.clone(), columns)))
}

fn opening(product: &Product<'_>, ring: Ring) -> Result<Opening> {
    const { assert!(MAX_OPENED == Walk::MAX_BOUND) };
    Opening::new(product.range().magnitude(), ring.bits(product))
}

impl Secure<'_> {
    /// This party's shares of each product, in the ring.
    pub(super) fn pair(&mut self, products: &[&Product<'_>], ring: Ring) -> Result<Vec<Words>> {
        let shared_left = |product: &&Product<'_>| match product.left {
            Operand::Shared(left) => Some(left.transposed()),
            Operand::Packed { .. } => None,
        };
        let lefts: Vec<Option<Matrix>> = products.iter().map(shared_left).collect();
        let operands = products.iter().map(|product| product.right).chain(lefts.iter().flatten());
        let mut rights = lift(&mut self.party, operands)?;
        let mut lifted_lefts = rights.split_off(products.len()).into_iter();
        let lefts = lefts.iter().map(|left| left.as_ref().and_then(|_| lifted_lefts.next()));
        let jobs = products.iter().zip(lefts).zip(rights).map(|((product, left), right)| Job { product, left, right });

        let opened = match &mut self.side {
            Side::Cloud(cloud) => cloud.multiply(&mut self.party.link, jobs.collect(), ring, &mut self.tally)?,
            Side::TrustAgent(trust_agent) => trust_agent.multiply(&mut self.party.link, jobs.collect(), ring)?,
        };
        let mut opened = opened.into_iter();
        let mut results = Vec::new();
        for product in products {
            let width = product.right.columns();
            let mut words = Words::new(vec![0; product.rows() * width]);
            for ((rows, columns), tile) in grid(product).zip(&mut opened) {
                for (row, entries) in rows.zip(tile.chunks(columns.len())) {
                    words[row * width..][columns.clone()].copy_from_slice(entries);
                }
            }
            self.tally.openings += words.len() as u64;
            results.push(words);
        }
        self.party.pass_turn_to(Role::Cloud);
        Ok(results)
    }
}

impl Cloud<'_> {
    /// This party's shares of each tile.
    fn multiply(
        &mut self,
        link: &mut Link<'_>,
        jobs: Vec<Job<'_>>,
        ring: Ring,
        tally: &mut Tally,
    ) -> Result<Vec<Words>> {
        let mut computed = Vec::new();
        for Job { product, left, right } in jobs {
            let left = match (left, &product.left) {
                (Some(left), _) => left.receive(link, TILE.0, Ciphertext::from_bytes_to_pair)?,
                (None, Operand::Packed { name, rows, .. }) => self.stored_operand(name, *rows)?,
                (None, Operand::Shared(_)) => return Err(Error::Malformed("operand")),
            };
            let right = right.receive(link, TILE.1, Ciphertext::from_bytes_to_pair)?;
            let key = |(rows, columns)| format!("{PROGRAM_VERSION}/{}/{rows:?}/{columns:?}", product.name);
            let keys: Vec<String> = grid(product).map(key).collect();
            let stored: Vec<_> = keys.iter().map_while(|key| self.stored_product(key).transpose()).collect();
            let reused = stored.len();
            tally.reused_products += reused as u64;

            let (left_key, right_key) = (&self.left_key, &self.right_key);
            let tasks = left
                .iter()
                .flat_map(|left| right.iter().map(move |right| Multiply { left_key, right_key, left, right }));
            let tasks: Vec<_> = tasks.skip(reused).collect();
            let tiles = stored.into_iter().chain(self.executor.run(&tasks));
            for (index, ((rows, columns), tile)) in grid(product).zip(tiles).enumerate() {
                let tile = tile?;
                if tile.entries().len() != rows.len() * columns.len() {
                    return Err(Error::Malformed("tile of a product"));
                }
                link.send_blob(&tile.border().to_bytes())?;
                if index >= reused {
                    self.host.put(RecordKind::Products, &keys[index], tile.to_bytes()).map_err(Error::Host)?;
                    tally.pairings += ((rows.len() + 1) * (columns.len() + 1) * (product.right.rows() + 2)) as u64;
                }
                computed.push((opening(product, ring)?, tile));
            }
        }
        let openings: Vec<_> = computed.iter().map(|(opening, tile)| (*opening, tile.entries())).collect();
        Opening::answer_all(link, &mut self.oprf, &mut self.executor, &openings)
    }

    /// Training is deterministic, so a product stored before a crash has the value that is wanted now.
    fn stored_product(&mut self, key: &str) -> Result<Option<Blinded>> {
        let stored = if self.replaying { self.host.get(RecordKind::Products, key).map_err(Error::Host)? } else { None };
        self.replaying = stored.is_some();
        Ok(stored.map(|bytes| Blinded::from_trusted_bytes(&bytes)).transpose()?)
    }
}

impl TrustAgent<'_> {
    /// This party's shares of each tile.
    fn multiply(&mut self, link: &mut Link<'_>, jobs: Vec<Job<'_>>, ring: Ring) -> Result<Vec<Words>> {
        let mut products = Vec::new();
        for Job { product, left, right } in jobs {
            left.map_or(Ok(()), |left| left.send(link, &self.left_key, TILE.0))?;
            right.send(link, &self.right_key, TILE.1)?;
            products.push(product);
        }
        let mut pending = Vec::new();
        for product in products {
            for (rows, columns) in grid(product) {
                let border = Border::from_bytes(link.read_blob()?)?;
                if border.entries() != rows.len() * columns.len() {
                    return Err(Error::Malformed("border"));
                }
                let pads = border.product_pads(&self.left_key, &self.right_key)?;
                pending.push(opening(product, ring)?.ask(link, &mut self.oprf, &pads)?);
            }
        }
        pending.into_iter().map(|pending| pending.shares(link)).collect()
    }
}
