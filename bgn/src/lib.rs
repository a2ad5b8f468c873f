//! Packed Boneh-Goh-Nissim encryption on BLS12-381: any number of additions, and one multiplication.
//!
//! Write `[x]` for x times a group's generator. A key has one secret a slot, and a vector is encrypted under one
//! fresh r as `([r], [m_1 + r s_1], .., [m_n + r s_n])`. Pairing the columns of X, encrypted in [`G1`], with the rows
//! of W, encrypted in [`G2`], gives an encryption of XW for about one pairing a multiply-add. Security rests on SXDH.
//! The arithmetic is not constant-time.
//!
//! # A matrix product
//!
//! ```
//! use blindprop_bgn::{G1, G2, Product, SecretKey, Seed};
//!
//! let seed = Seed::random();
//! let (left_key, right_key) = (SecretKey::<G1>::derive(&seed, 2), SecretKey::<G2>::derive(&seed, 1));
//!
//! // X = [1 2 3; 4 5 6] by columns, and W = [10; 0; -1] by rows.
//! let x = left_key.public_key().encrypt(&[1, 4, 2, 5, 3, 6], 2)?;
//! let w = right_key.public_key().encrypt(&[10, 0, -1], 1)?;
//!
//! let product = Product::multiply(&x, &w)?;
//! assert_eq!(product.decrypt(&left_key, &right_key, 100)?, [7, 34]);
//! # Ok::<(), blindprop_bgn::Error>(())
//! ```
//!
//! # Opening a product without decrypting it
//!
//! The evaluator holds the entries of a [`Blinded`] product and sends the key holder its [`Border`], which is
//! uniformly random. From it the key holder computes a pad for each entry. Entry and pad differ by the plaintext,
//! and a [`Walk`] turns that difference into two integers, one known to each side. Matching the landmarks privately
//! is the job of the protocol on top.
//!
//! ```
//! use blindprop_bgn::{Blinded, Border, G1, G2, SecretKey, Seed, Walk};
//!
//! let seed = Seed::random();
//! let (left_key, right_key) = (SecretKey::<G1>::derive(&seed, 1), SecretKey::<G2>::derive(&seed, 1));
//! let (x, w) = (left_key.encrypt(&[3, -4], 1)?, right_key.encrypt(&[100, 200], 1)?);
//! let walk = Walk::new(1000)?;
//!
//! // The evaluator.
//! let product = Blinded::product(&left_key.public_key(), &right_key.public_key(), &x, &w)?;
//! let message = product.border().to_bytes();
//! let candidates = &walk.candidates(product.entries())[0];
//!
//! // The key holder.
//! let pads = Border::from_bytes(&message)?.product_pads(&left_key, &right_key)?;
//! let anchor = walk.anchors(&pads)[0];
//!
//! let shared = candidates.iter().find(|candidate| candidate.key == anchor.key).unwrap();
//! assert_eq!(shared.offset + anchor.offset, -500);
//! # Ok::<(), blindprop_bgn::Error>(())
//! ```
//!
//! # Speed
//!
//! Every call takes a batch and spreads it over rayon's threads. AVX-512 IFMA, AVX2 or NEON is used where the CPU has
//! it, with no build flags: see [`backend`]. Keys and blinding come from the operating system's randomness, and a call
//! that needs some panics if the system has none to give.

mod ciphertext;
mod encoding;
mod error;
mod group;
mod gt;
#[cfg(feature = "internals")]
pub mod internals;
mod kernel;
mod keys;
mod layout;
mod logarithm;
mod pads;
mod parallel;
mod product;
mod seed;
pub mod walk;

pub use ciphertext::Ciphertext;
pub use error::Error;
pub use group::{G1, G2, Group};
pub use gt::Gt;
pub use kernel::{Backend, backend};
pub use keys::{PublicKey, SecretKey};
pub use logarithm::MAX_DECRYPTION_BOUND;
pub use product::{Blinded, Border, Product};
pub use seed::Seed;
pub use walk::{Landmark, Walk};
