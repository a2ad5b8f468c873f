//! Group elements as bytes, and the checks on reading them.
//!
//! An element of Fp is 48 bytes, big-endian. One of Fp2 is its imaginary part and then its real part. A point is x
//! and then y, or 0x40 and zeros for infinity, which is the usual uncompressed form on this curve: a square root
//! would cost half as much again as the subgroup check. An element of GT is its coefficients of w^0 to w^5.

use super::curve::Affine;
use super::field::{Factor, Field};
use super::lanes::{Lanes, MAX_LANES, Packed, mask_of};
use super::limbs::{self, P};
use super::target::{Target, in_target_group};
use super::task_size;
use super::tower::Fp12;
use crate::error::Error;
use crate::parallel;

/// Bytes in an element of Fp.
pub const FP_BYTES: usize = 48;
/// Bytes in an element of GT.
pub const TARGET_BYTES: usize = 12 * FP_BYTES;
const INFINITY_FLAG: u8 = 0x40;
/// Less than this is written faster than a thread is woken.
const WRITTEN_BYTES_A_TASK: usize = 64 << 10;

/// Whether elements that are read must be shown to have order r.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Source {
    Untrusted,
    Trusted,
}

/// Reads field number `index` of each of up to a vector of `records`.
fn read<L: Lanes, const D: usize>(records: &[&[u8]], index: usize) -> Result<Field<L, D>, Error> {
    let mut integers = [Factor([[0; 8]; D]); MAX_LANES];
    for (integer, record) in integers.iter_mut().zip(records) {
        for (part, bytes) in integer.0.iter_mut().rev().zip(record[index * D * FP_BYTES..].chunks_exact(FP_BYTES)) {
            let words = bytes.as_chunks().0;
            *part = limbs::from_words(std::array::from_fn(|at| u64::from_be_bytes(words[5 - at])));
            if part.iter().rev().ge(P.iter().rev()) {
                return Err(Error::NonCanonical);
            }
        }
    }
    Ok(Field::from_integers(&Factor::load(&integers[..records.len()])))
}

/// Writes `value` as field number `index` of each of up to a vector of records, `size` bytes each.
fn write<L: Lanes, const D: usize>(value: &Field<L, D>, index: usize, records: &mut [u8], size: usize) {
    let mut integers = [Factor([[0; 8]; D]); MAX_LANES];
    value.to_integers().store(&mut integers);
    for (integer, record) in integers.iter().zip(records.chunks_mut(size)) {
        let words = integer.0.iter().rev().flat_map(|part| limbs::to_words(part).into_iter().rev());
        for (word, bytes) in words.zip(record[index * D * FP_BYTES..].as_chunks_mut().0) {
            *bytes = word.to_be_bytes();
        }
    }
}

/// Fills `bytes` with the encodings of `points`.
pub fn write_points<L: Lanes, const D: usize>(points: &[Affine<u64, D>], bytes: &mut [u8]) {
    let size = 2 * D * FP_BYTES;
    write_all::<L, _>(points, bytes, size, |points, records| {
        let vector = Affine::<L, D>::load(points);
        write(&vector.x, 0, records, size);
        write(&vector.y, 1, records, size);
        for (_, record) in points.iter().zip(records.chunks_mut(size)).filter(|(point, _)| point.is_infinity()) {
            record[0] = INFINITY_FLAG;
        }
    });
}

/// Reads whole encodings of points.
pub fn read_points<L: Lanes, const D: usize>(bytes: &[u8], source: Source) -> Result<Vec<Affine<u64, D>>, Error> {
    let (size, zeros) = (2 * D * FP_BYTES, [0; 4 * FP_BYTES]);
    read_all::<L, _>(bytes, size, Affine::INFINITY, |records, points| {
        let infinite = |record: &[u8]| record[0] == INFINITY_FLAG && record[1..] == zeros[1..size];
        let exempt = mask_of::<L>(|lane| infinite(records[lane.min(records.len() - 1)]));
        let records: Vec<_> =
            records.iter().map(|&record| if infinite(record) { &zeros[..] } else { record }).collect();
        let vector = Affine::<L, D> { x: read(&records, 0)?, y: read(&records, 1)? };
        if vector.on_curve() | exempt != L::ALL {
            return Err(Error::NotOnCurve);
        }
        if source == Source::Untrusted && vector.in_subgroup() | exempt != L::ALL {
            return Err(Error::NotInSubgroup);
        }
        vector.store(points);
        Ok(())
    })
}

/// Fills `bytes` with the encodings of `values`.
pub fn write_targets<L: Lanes>(values: &[impl Target], bytes: &mut [u8]) {
    write_all::<L, _>(values, bytes, TARGET_BYTES, |values, records| {
        for (index, coefficient) in
            Fp12::<L>::gather(|lane| values[lane.min(values.len() - 1)].tower()).0.iter().enumerate()
        {
            write(coefficient, index, records, TARGET_BYTES);
        }
    });
}

/// Reads whole encodings of elements of GT.
pub fn read_targets<L: Lanes>(bytes: &[u8], source: Source) -> Result<Vec<Fp12<u64>>, Error> {
    read_all::<L, _>(bytes, TARGET_BYTES, Fp12::one(), |records, values| {
        let mut vector = Fp12::<L>::load(values);
        for (index, coefficient) in vector.0.iter_mut().enumerate() {
            *coefficient = read(records, index)?;
        }
        if source == Source::Untrusted && in_target_group(&vector) != L::ALL {
            return Err(Error::NotInSubgroup);
        }
        vector.store(values);
        Ok(())
    })
}

/// Has `write_vector` turn values into records of `size` bytes, a vector at a time, on all cores.
fn write_all<L: Lanes, T: Sync>(
    values: &[T],
    bytes: &mut [u8],
    size: usize,
    write_vector: impl Fn(&[T], &mut [u8]) + Sync,
) {
    let task = (WRITTEN_BYTES_A_TASK / size).next_multiple_of(L::COUNT);
    parallel::for_each(values.chunks(task).zip(bytes.chunks_mut(task * size)), |(values, bytes)| {
        values.chunks(L::COUNT).zip(bytes.chunks_mut(L::COUNT * size)).for_each(|(from, to)| write_vector(from, to));
    });
}

/// Has `read_vector` turn records of `size` bytes into values, a vector at a time, on all cores.
fn read_all<L: Lanes, T: Copy + Send>(
    bytes: &[u8],
    size: usize,
    blank: T,
    read_vector: impl Fn(&[&[u8]], &mut [T]) -> Result<(), Error> + Sync,
) -> Result<Vec<T>, Error> {
    let records: Vec<_> = bytes.chunks_exact(size).collect();
    let mut values = vec![blank; records.len()];
    let task = task_size(records.len(), 16, 256);
    let outcomes = parallel::map(records.chunks(task).zip(values.chunks_mut(task)), |(records, values)| {
        records.chunks(L::COUNT).zip(values.chunks_mut(L::COUNT)).try_for_each(|(from, to)| read_vector(from, to))
    });
    outcomes.into_iter().collect::<Result<(), _>>().map(|()| values)
}
