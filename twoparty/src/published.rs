//! Querying a published model. The client takes the key holder's role, under a key that serves one query.
//!
//! The client's share of its rows is the rows, and the cloud's share of the parameters is the parameters. So only the
//! product differs from training: the cloud multiplies level-1 ciphertexts by plain weights. A ciphertext's slots are
//! the rows, since slots under different secrets cannot be added to each other.

use backprop::arithmetic::{Arithmetic, Elementwise, Operand, Product};
use backprop::fixed::{Matrix, Words};
use backprop::predict::{self, Published, Reply, Shape};
use bgn::{Blinded, Border, Ciphertext, G1, PublicKey, SecretKey};

use crate::agreement::agree_on_query;
use crate::opening::Opening;
use crate::oprf::{Programmer, Querier};
use crate::ot::party::{Party, Role};
use crate::ot::transfers::Width;
use crate::work::Executor;
use crate::{Channel, Error, Result, Seed, Tally};

/// Outputs are opened about this many entries at a time, so that both sides work at once and neither is long silent.
const PIECE: usize = 512;
/// No length that the other side names is believed beyond these. It may be anyone with a grant.
const MAX_KEY_BYTES: usize = Ciphertext::<G1>::encoded_len(1, Shape::MAX_BATCH);
const MAX_BORDER_BYTES: usize = 1 << 20;

enum Side {
    Cloud { key: PublicKey<G1>, oprf: Programmer },
    Client { key: SecretKey<G1>, oprf: Querier },
}

/// One party's half of the arithmetic in which the cloud knows the right operand of every product.
struct Query<'a> {
    party: Party<'a>,
    side: Side,
    openings: u64,
}

/// The cloud's side of a query of so many rows.
pub fn answer_query(model: &Published, rows: usize, channel: &mut dyn Channel) -> Result<Tally> {
    let shape = model.shape();
    let mut party = connect(shape, rows, channel, Role::Cloud)?;
    let key = PublicKey::from_bytes(party.link.read_blob_within(MAX_KEY_BYTES)?)?;
    let side = Side::Cloud { key, oprf: Programmer::connect(&mut party.link)? };
    let mut query = Query { party, side, openings: 0 };
    let shares = predict::run(shape, &mut query, model.parameters(), &vec![0; rows * shape.input.width()])?;
    shares.iter().for_each(|share| query.party.link.write(&share.to_le_bytes()));
    query.party.link.flush()?;
    Ok(query.tally())
}

/// The client's side: the replies to at most [`Shape::batch`] rows, given word by word.
pub fn query(shape: &Shape, words: &[i64], channel: &mut dyn Channel) -> Result<(Vec<Reply>, Tally)> {
    let rows = shape.count_rows(words)?;
    let mut party = connect(shape, rows, channel, Role::TrustAgent)?;
    let key = SecretKey::derive(&Seed::random(), rows);
    party.link.send_blob(&key.public_key().to_bytes())?;
    let side = Side::Client { key, oprf: Querier::connect(&mut party.link)? };
    let mut query = Query { party, side, openings: 0 };
    let own = predict::run(shape, &mut query, &vec![0; shape.parameters()], words)?;
    let clouds = Words::new(
        query
            .party
            .link
            .read(size_of_val(&own[..]))?
            .as_chunks()
            .0
            .iter()
            .map(|&word| i64::from_le_bytes(word))
            .collect(),
    );
    Ok((shape.replies(rows, &own, &clouds)?, query.tally()))
}

fn connect<'a>(shape: &Shape, rows: usize, channel: &'a mut dyn Channel, role: Role) -> Result<Party<'a>> {
    shape.check_published()?;
    if !(1..=shape.batch()).contains(&rows) {
        return Err(Error::Malformed("query: it has too many rows"));
    }
    Party::connect(agree_on_query(&("published", shape, rows), channel)?, role)
}

impl Query<'_> {
    fn tally(&self) -> Tally {
        let link = &self.party.link;
        Tally { openings: self.openings, bytes: link.bytes(), round_trips: link.round_trips(), ..Tally::default() }
    }

    fn product(&mut self, product: &Product<'_>) -> Result<Words> {
        let (Operand::Shared(left), weights, range) = (&product.left, product.right, product.range()) else {
            return Err(Error::Malformed("operand"));
        };
        let (rows, inputs, units) = (left.rows(), left.columns(), weights.columns());
        let columns = self.party.widen(&[(left.transposed().words(), left.range())], Width::Integer)?;
        let (link, opening) = (&mut self.party.link, Opening::new(range.magnitude(), range.bits() + 1)?);
        let pieces = (0..units).step_by(PIECE / rows).map(|first| first..units.min(first + PIECE / rows));
        let by_unit: Vec<Words> = match &mut self.side {
            Side::Client { key, oprf } => {
                link.flush()?;
                link.write(&key.encrypt(&columns, rows)?.to_bytes());
                let mut pending = Vec::new();
                for piece in pieces {
                    let border = Border::from_bytes(link.read_blob_within(MAX_BORDER_BYTES)?)?;
                    if border.entries() != piece.len() * rows {
                        return Err(Error::Malformed("border"));
                    }
                    pending.push(opening.ask(link, oprf, &border.paired_pads(key)?)?);
                }
                pending.into_iter().map(|pending| pending.shares(link)).collect::<Result<_>>()?
            }
            Side::Cloud { key, oprf } => {
                let theirs = Ciphertext::<G1>::from_bytes(link.read(Ciphertext::<G1>::encoded_len(inputs, rows))?)?;
                if (theirs.vectors(), theirs.slots()) != (inputs, rows) {
                    return Err(Error::Malformed("operand"));
                }
                let sums = theirs.add_plain(&columns)?.combine(weights.words(), units)?;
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
        self.openings += (rows * units) as u64;
        let by_unit: Vec<&[i64]> = by_unit.iter().map(|words| &words[..]).collect();
        let narrow = Matrix::new(units, rows, range, by_unit.concat()).transposed();
        self.party.pass_turn_to(Role::Cloud);
        self.party.widen_to_words(&[(narrow.words(), range)])
    }
}

impl Arithmetic for Query<'_> {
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
