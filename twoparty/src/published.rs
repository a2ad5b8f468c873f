//! The arithmetic of a published model, whose weights the cloud has whole.
//!
//! Only the product differs from training. The trust agent encrypts its share of the inputs under a key that serves
//! one query, and the cloud multiplies these level-1 ciphertexts by its plain weights. A ciphertext's slots are the
//! rows, since slots under different secrets cannot be added to each other.

use backprop::arithmetic::{Arithmetic, Elementwise, Operand, Product};
use backprop::fixed::{Matrix, Words};
use bgn::{Blinded, Border, Ciphertext, G1, PublicKey, SecretKey};
use zeroize::Zeroizing;

use crate::link::Link;
use crate::opening::Opening;
use crate::oprf::{Programmer, Querier};
use crate::ot::party::{Party, Role};
use crate::ot::transfers::Width;
use crate::work::Executor;
use crate::{Error, Result, Seed};

/// Outputs are opened about this many entries at a time, so that both servers work at once.
const PIECE: usize = 512;

enum Side {
    Cloud { key: PublicKey<G1>, oprf: Programmer },
    TrustAgent { key: SecretKey<G1>, oprf: Querier },
}

/// One server's half of the arithmetic in which the cloud knows the right operand of every product.
pub struct PlainWeights<'a> {
    pub party: Party<'a>,
    side: Side,
}

impl<'a> PlainWeights<'a> {
    /// For products of so many rows.
    pub fn connect(link: Link<'a>, role: Role, rows: usize) -> Result<Self> {
        let mut party = Party::connect(link, role)?;
        let side = if role == Role::Cloud {
            let key = PublicKey::from_bytes(party.link.read_blob()?)?;
            Side::Cloud { key, oprf: Programmer::connect(&mut party)? }
        } else {
            let key = SecretKey::derive(&Seed::random(), rows);
            party.link.send_blob(&key.public_key().to_bytes())?;
            Side::TrustAgent { key, oprf: Querier::connect(&mut party)? }
        };
        Ok(Self { party, side })
    }

    fn product(&mut self, product: &Product<'_>) -> Result<Words> {
        let (Operand::Shared(left), weights, range) = (&product.left, product.right, product.range()) else {
            return Err(Error::Malformed("operand"));
        };
        let (rows, inputs, units) = (left.rows(), left.columns(), weights.columns());
        let columns = self.party.widen(&[(left.transposed().words(), left.range())], Width::Integer)?;
        let (link, opening) = (&mut self.party.link, Opening::new(range.magnitude(), range.bits() + 1)?);
        let pieces = (0..units).step_by(PIECE / rows).map(|first| first..units.min(first + PIECE / rows));
        link.flush()?;
        let by_unit: Vec<Words> = match &mut self.side {
            Side::TrustAgent { key, oprf } => {
                link.write(&key.encrypt(&columns, rows)?.to_bytes());
                let mut pending = Vec::new();
                for piece in pieces {
                    let border = Border::from_bytes(link.read_blob()?)?;
                    if border.entries() != piece.len() * rows {
                        return Err(Error::Malformed("border"));
                    }
                    pending.push(opening.ask(link, oprf, &border.paired_pads(key)?)?);
                }
                pending.into_iter().map(|pending| pending.shares(link)).collect::<Result<_>>()?
            }
            Side::Cloud { key, oprf } => {
                let own = plain_product(&columns, weights);
                let theirs = Ciphertext::from_bytes_to_pair(link.read(Ciphertext::<G1>::encoded_len(inputs, rows))?)?;
                if (theirs.vectors(), theirs.slots()) != (inputs, rows) {
                    return Err(Error::Malformed("operand"));
                }
                let sums = theirs.combine(weights.words(), units)?.add_plain(&own)?;
                let mut blinded = Vec::new();
                for piece in pieces {
                    let piece = Blinded::paired(key, &sums.part(piece)?)?;
                    link.send_blob(&piece.border().to_bytes())?;
                    blinded.push(piece);
                }
                let openings: Vec<_> = blinded.iter().map(|piece| (opening, piece.entries())).collect();
                Opening::answer_all(link, oprf, &mut Executor(None), &openings)?
            }
        };
        let by_unit: Vec<&[i64]> = by_unit.iter().map(|words| &words[..]).collect();
        let narrow = Matrix::new(units, rows, range, by_unit.concat()).transposed();
        self.party.pass_turn_to(Role::Cloud);
        self.party.widen_to_words(&[(narrow.words(), range)])
    }
}

/// The cloud's own share of the inputs, column by column, times the weights, unit by unit.
///
/// A share has at most 87 bits, and a unit's weights add up to at most 2^28, so the sums fit.
fn plain_product(columns: &[i128], weights: &Matrix) -> Zeroizing<Vec<i128>> {
    let rows = columns.len() / weights.rows();
    let mut sums = Zeroizing::new(vec![0; weights.columns() * rows]);
    for (column, of_input) in columns.chunks(rows).zip(weights.words().chunks(weights.columns())) {
        for (sums, &weight) in sums.chunks_mut(rows).zip(of_input) {
            let add = |(sum, share): (&mut i128, &i128)| *sum = sum.wrapping_add(share.wrapping_mul(weight.into()));
            sums.iter_mut().zip(column).for_each(add);
        }
    }
    sums
}

impl Arithmetic for PlainWeights<'_> {
    fn holds_constants(&self) -> bool {
        self.party.role == Role::Cloud
    }

    fn elementwise(&mut self) -> &mut dyn Elementwise {
        &mut self.party
    }

    fn products(&mut self, products: &[Product<'_>]) -> backprop::Result<Vec<Words>> {
        Ok(products.iter().map(|product| self.product(product)).collect::<Result<_>>()?)
    }
}
