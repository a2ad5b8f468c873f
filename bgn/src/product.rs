//! Level 2: products, their blinding, and the pads that the key holder derives from a border.
//!
//! With index 0 for the randomness, a product is the matrix `P[i][j] = sum over k of e(X_k[i], W_k[j])`. Row 0 and
//! column 0 are its border. With the secrets s in G1 and u in G2, the pad
//! `T[i][j] = s_i P[0][j] + u_j P[i][0] - s_i u_j P[0][0]` leaves `P[i][j] - T[i][j] = [XW_ij]`.
//!
//! A bare border is linear in the operands, with the randomness as coefficients, so a key holder who made one operand
//! learns about the other. Blinding appends two terms to the sum: a uniform vector in G1 times an encryption of zero in
//! G2, which makes column 0 uniform, and the reverse, which does the same for row 0. Neither changes a plaintext.
//! The uniform vectors do all the hiding, so the public keys themselves serve as the encryptions of zero.

mod pieces;

use crate::ciphertext::Ciphertext;
use crate::encoding::{Frame, Kind, encode};
use crate::error::Error;
use crate::group::{Curve, G1, G2, Group, generator_multiples, pairings};
use crate::gt::Gt;
use crate::kernel::codec::{self, Source, TARGET_BYTES};
use crate::kernel::miller::Operands;
use crate::kernel::tower::Fp12;
use crate::kernel::{dispatch, target};
use crate::keys::{PublicKey, SecretKey};
use crate::layout::Layout;
use crate::logarithm::logarithms;
use crate::pads::{paired_pads, product_pads};
use crate::seed::random_scalars;

fn encode_targets(kind: Kind, layout: Layout, border: &[Gt], entries: &[Gt]) -> Vec<u8> {
    encode(kind, layout.sizes(), (border.len() + entries.len()) * TARGET_BYTES, |body| {
        let parts = <[_; 2]>::from(body.split_at_mut(border.len() * TARGET_BYTES));
        for (values, bytes) in [border, entries].into_iter().zip(parts) {
            dispatch!(L => codec::write_targets::<L>(values, bytes));
        }
    })
}

fn read_targets(body: &[u8], source: Source) -> Result<Vec<Fp12<u64>>, Error> {
    dispatch!(L => codec::read_targets::<L>(body, source))
}

fn sums(left: &[Gt], right: &[Gt]) -> Vec<Gt> {
    let mut values = Gt::unwrap(left);
    dispatch!(L => target::multiply::<L>(&mut values, &Gt::unwrap(right)));
    Gt::wrap(values)
}

/// Reads a border followed by its entries.
fn read_whole(frame: &Frame, layout: Layout, source: Source) -> Result<(Vec<Gt>, Vec<Gt>), Error> {
    let (rows, columns) = layout.whole();
    let mut border = Gt::wrap(read_targets(frame.body(rows, columns, TARGET_BYTES)?, source)?);
    let entries = border.split_off(layout.border_len());
    Ok((border, entries))
}

/// An encrypted matrix product that has not been blinded. Its border would tell the key holder about the operands,
/// so no method returns it. Use a `Product` only where the key holder may see the operands.
#[derive(Clone, PartialEq, Eq, Debug)]
pub struct Product {
    layout: Layout,
    border: Vec<Gt>,
    entries: Vec<Gt>,
}

impl Product {
    /// Entry (i, j) is the sum over the vectors k of `left_k[i] * right_k[j]`.
    pub fn multiply(left: &Ciphertext<G1>, right: &Ciphertext<G2>) -> Result<Self, Error> {
        if left.vectors() != right.vectors() {
            return Err(Error::Shape("a product needs as many vectors on the left as on the right"));
        }
        let layout = Layout::Product { rows: left.slots, columns: right.slots };
        let (rows, columns) = layout.whole();
        let (border, entries) =
            layout.split(pairings(Operands { left: &left.points, rows, right: &right.points, columns })?);
        Ok(Self { layout, border: Gt::wrap(border), entries: Gt::wrap(entries) })
    }

    /// Adds the plaintexts, one to one. Both must be under the same keys.
    pub fn add(&self, other: &Self) -> Result<Self, Error> {
        if self.layout != other.layout {
            return Err(Error::Shape("a sum needs as many rows and columns on both sides"));
        }
        Ok(Self {
            layout: self.layout,
            border: sums(&self.border, &other.border),
            entries: sums(&self.entries, &other.entries),
        })
    }

    /// The plaintexts, row by row, which must be within `bound` of zero.
    pub fn decrypt(&self, left: &SecretKey<G1>, right: &SecretKey<G2>, bound: u64) -> Result<Vec<i64>, Error> {
        let [rows, columns] = self.layout.sizes();
        let pads = product_pads(&Gt::unwrap(&self.border), left.secrets(rows)?, right.secrets(columns)?);
        logarithms(Gt::unwrap(&self.entries), pads, bound)
    }

    /// The versioned encoding.
    pub fn to_bytes(&self) -> Vec<u8> {
        encode_targets(Kind::Product, self.layout, &self.border, &self.entries)
    }

    /// Reads [`Self::to_bytes`], checking that every element is canonical and in the subgroup.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self, Error> {
        let frame = Frame::open(bytes, &[Kind::Product])?;
        let layout = Layout::of(&frame, Kind::BlindedPaired);
        let (border, entries) = read_whole(&frame, layout, Source::Untrusted)?;
        Ok(Self { layout, border, entries })
    }
}

/// Encrypted values in GT whose border is uniformly random, and so safe to show to the key holder.
#[derive(Clone, PartialEq, Eq, Debug)]
pub struct Blinded {
    border: Border,
    entries: Vec<Gt>,
}

/// Appends a uniform vector and an encryption of zero, or the two the other way round.
fn with_blinding<G: Group>(
    key: &PublicKey<G>,
    operand: &Ciphertext<G>,
    zero_first: bool,
) -> Result<Ciphertext<G>, Error> {
    let slots = operand.slots;
    let zero = key.public_zero(slots)?;
    let scalars = random_scalars(slots + 1);
    let uniform = generator_multiples::<G>(slots + 1, |at| scalars[at]);
    let (first, second) = if zero_first { (zero, uniform) } else { (uniform, zero) };
    Ok(Ciphertext { slots, points: [&operand.points[..], &first, &second].concat() })
}

impl Blinded {
    /// Like [`Product::multiply`], with blinding. The entries come row by row.
    pub fn product(
        left_key: &PublicKey<G1>,
        right_key: &PublicKey<G2>,
        left: &Ciphertext<G1>,
        right: &Ciphertext<G2>,
    ) -> Result<Self, Error> {
        let (left, right) =
            rayon::join(|| with_blinding(left_key, left, false), || with_blinding(right_key, right, true));
        let Product { layout, border, entries } = Product::multiply(&left?, &right?)?;
        Ok(Self { border: Border { layout, values: border }, entries })
    }

    /// Rerandomises a ciphertext and pairs it into GT, so that it opens like a product. The entries come vector by vector.
    pub fn paired(key: &PublicKey<G1>, ciphertext: &Ciphertext<G1>) -> Result<Self, Error> {
        let layout = Layout::Paired { vectors: ciphertext.vectors(), slots: ciphertext.slots };
        let (border, entries) = layout.split(G1::to_target(&key.rerandomise(ciphertext)?.points)?);
        Ok(Self { border: Border { layout, values: Gt::wrap(border) }, entries: Gt::wrap(entries) })
    }

    /// What the key holder needs to compute the pads.
    pub fn border(&self) -> Border {
        self.border.clone()
    }

    /// Each plaintext, plus its pad. Whoever has both these and the pads can decrypt.
    pub fn entries(&self) -> &[Gt] {
        &self.entries
    }

    /// The versioned encoding.
    pub fn to_bytes(&self) -> Vec<u8> {
        let Border { layout, values } = &self.border;
        let kind = if let Layout::Product { .. } = layout { Kind::BlindedProduct } else { Kind::BlindedPaired };
        encode_targets(kind, *layout, values, &self.entries)
    }

    /// Reads bytes that the caller wrote with [`Self::to_bytes`] and has authenticated. No check could show that
    /// other bytes are blinded.
    pub fn from_trusted_bytes(bytes: &[u8]) -> Result<Self, Error> {
        let frame = Frame::open(bytes, &[Kind::BlindedProduct, Kind::BlindedPaired])?;
        let layout = Layout::of(&frame, Kind::BlindedPaired);
        let (border, entries) = read_whole(&frame, layout, Source::Trusted)?;
        Ok(Self { border: Border { layout, values: border }, entries })
    }
}

/// The part of a [`Blinded`] that goes to the key holder.
#[derive(Clone, PartialEq, Eq, Debug)]
pub struct Border {
    layout: Layout,
    values: Vec<Gt>,
}

impl Border {
    /// The number of entries, and so of pads. Check it before asking for the pads of a border from elsewhere.
    pub fn entries(&self) -> usize {
        let [rows, columns] = self.layout.sizes();
        rows.saturating_mul(columns)
    }

    /// The pads of a [`Blinded::product`], in the order of its entries.
    pub fn product_pads(&self, left: &SecretKey<G1>, right: &SecretKey<G2>) -> Result<Vec<Gt>, Error> {
        let Layout::Product { rows, columns } = self.layout else {
            return Err(Error::Shape("this is the border of a paired ciphertext, not of a product"));
        };
        Ok(Gt::wrap(product_pads(&Gt::unwrap(&self.values), left.secrets(rows)?, right.secrets(columns)?)))
    }

    /// The pads of a [`Blinded::paired`], in the order of its entries.
    pub fn paired_pads(&self, key: &SecretKey<G1>) -> Result<Vec<Gt>, Error> {
        let Layout::Paired { slots, .. } = self.layout else {
            return Err(Error::Shape("this is the border of a product, not of a paired ciphertext"));
        };
        Ok(Gt::wrap(paired_pads(&Gt::unwrap(&self.values), key.secrets(slots)?)))
    }

    /// The versioned encoding.
    pub fn to_bytes(&self) -> Vec<u8> {
        let kind = if let Layout::Product { .. } = self.layout { Kind::ProductBorder } else { Kind::PairedBorder };
        encode_targets(kind, self.layout, &self.values, &[])
    }

    /// Reads [`Self::to_bytes`], checking that every element is canonical and in the subgroup.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self, Error> {
        let frame = Frame::open(bytes, &[Kind::ProductBorder, Kind::PairedBorder])?;
        let layout = Layout::of(&frame, Kind::PairedBorder);
        let body = frame.body(1, layout.border_len(), TARGET_BYTES)?;
        Ok(Self { layout, values: Gt::wrap(read_targets(body, Source::Untrusted)?) })
    }
}

#[cfg(test)]
mod tests;
