//! The machine words that every algorithm is written over. A `u64` is the one-lane vector, and the form in which
//! values are stored.

use super::limbs::{LIMB_BITS, LIMB_MASK, MINUS_P_INVERSE, P, each_limb};

/// One bit a lane.
pub type Mask = u8;

/// The most lanes that any back end has.
pub const MAX_LANES: usize = 8;

/// Compiles a block as one function with the instruction set of the lanes `$lanes`.
///
/// Code that touches lanes must be inside such a block or `#[inline(always)]` into one. Anywhere else it is still
/// correct, but each instruction becomes a call.
macro_rules! outlined {
    ($lanes:ty, $body:block) => {
        <$lanes as $crate::kernel::lanes::Lanes>::outline(
            #[inline(always)]
            || $body,
        )
    };
}
pub(crate) use outlined;

/// A vector of 64-bit words. Sums wrap, and stand for signed numbers where the caller says so.
pub trait Lanes: Copy + Send + Sync + 'static {
    /// The number of lanes.
    const COUNT: usize;
    /// The mask with every lane set.
    const ALL: Mask = ((1u16 << Self::COUNT) - 1) as Mask;

    /// See [`outlined`].
    fn outline<R>(body: impl FnOnce() -> R) -> R;
    /// The same word in every lane.
    fn splat(word: u64) -> Self;
    /// The first [`Self::COUNT`] words.
    fn load(words: &[u64]) -> Self;
    /// Like [`Self::load`] from `row[at - 1..]`, with a zero before the row's start.
    fn load_previous(row: &[u64; 8], at: usize) -> Self;
    /// Transposes one row of limbs a lane into one vector a limb.
    fn gather<'a>(row: impl Fn(usize) -> &'a [u64; 8]) -> [Self; 8];
    /// The inverse of [`Self::gather`].
    fn scatter(limbs: &[Self; 8], put: impl FnMut(usize, [u64; 8]));
    /// Asks for `row` to be brought into the cache.
    fn prefetch(_row: &[u64; 8]) {}

    fn add(self, other: Self) -> Self;
    fn sub(self, other: Self) -> Self;
    fn or(self, other: Self) -> Self;
    /// The low [`LIMB_BITS`] bits.
    fn low(self) -> Self;
    /// The rest, as a signed number.
    fn high(self) -> Self;
    /// The sum of all lanes.
    fn total(self) -> u64;
    fn zeros(self) -> Mask;
    fn negatives(self) -> Mask;
    /// `set` in the lanes of `mask`, and `clear` in the others.
    fn select(mask: Mask, set: Self, clear: Self) -> Self;

    /// Adds the low limb of `a * b`. Only the low limbs of `a` and `b` count.
    fn mul_add_low(self, a: Self, b: Self) -> Self;
    /// Adds the high limb of `a * b`. Both must fit a limb.
    fn mul_add_high(self, a: Self, b: Self) -> Self;

    /// Adds the schoolbook product to `columns`, less than 2^56 to each: 128 multiplications, 64 cycles on Zen 5.
    #[inline(always)]
    fn multiply_add(columns: &mut [Self; 16], a: &[Self; 8], b: &[Self; 8]) {
        each_limb!(i => {
            each_limb!(j => { columns[i + j] = columns[i + j].mul_add_low(a[i], b[j]) });
            each_limb!(j => { columns[i + j + 1] = columns[i + j + 1].mul_add_high(a[i], b[j]) });
        });
    }

    /// Adds to each integer the multiple of p that makes it a multiple of 2^416, and leaves the quotient in the upper
    /// columns: 128 multiplications. Each round waits for the last, so the integers are interleaved.
    #[inline(always)]
    fn clear_low_half<const D: usize>(integers: &mut [[Self; 16]; D]) {
        each_limb!(i => {
            for t in &mut *integers {
                let m = Self::splat(0).mul_add_low(t[i], Self::splat(MINUS_P_INVERSE[0]));
                // Adding m p rounds this column up to a multiple of 2^52, so its carry is known without m.
                t[i + 1] = t[i + 1].add(t[i].add(Self::splat(LIMB_MASK)).high());
                each_limb!(j => {
                    if j > 0 {
                        t[i + j] = t[i + j].mul_add_low(m, Self::splat(P[j]));
                    }
                    t[i + j + 1] = t[i + j + 1].mul_add_high(m, Self::splat(P[j]));
                });
            }
        });
    }
}

impl Lanes for u64 {
    const COUNT: usize = 1;

    #[inline(never)]
    fn outline<R>(body: impl FnOnce() -> R) -> R {
        body()
    }
    #[inline(always)]
    fn splat(word: u64) -> Self {
        word
    }
    #[inline(always)]
    fn load(words: &[u64]) -> Self {
        words[0]
    }
    #[inline(always)]
    fn load_previous(row: &[u64; 8], at: usize) -> Self {
        row.get(at.wrapping_sub(1)).copied().unwrap_or(0)
    }
    #[inline(always)]
    fn gather<'a>(row: impl Fn(usize) -> &'a [u64; 8]) -> [Self; 8] {
        *row(0)
    }
    #[inline(always)]
    fn scatter(limbs: &[Self; 8], mut put: impl FnMut(usize, [u64; 8])) {
        put(0, *limbs);
    }
    #[inline(always)]
    fn add(self, other: Self) -> Self {
        self.wrapping_add(other)
    }
    #[inline(always)]
    fn sub(self, other: Self) -> Self {
        self.wrapping_sub(other)
    }
    #[inline(always)]
    fn or(self, other: Self) -> Self {
        self | other
    }
    #[inline(always)]
    fn low(self) -> Self {
        self & LIMB_MASK
    }
    #[inline(always)]
    fn high(self) -> Self {
        (self as i64 >> LIMB_BITS) as u64
    }
    #[inline(always)]
    fn total(self) -> u64 {
        self
    }
    #[inline(always)]
    fn zeros(self) -> Mask {
        Mask::from(self == 0)
    }
    #[inline(always)]
    fn negatives(self) -> Mask {
        (self >> 63) as Mask
    }
    #[inline(always)]
    fn select(mask: Mask, set: Self, clear: Self) -> Self {
        if mask & 1 == 1 { set } else { clear }
    }
    #[inline(always)]
    fn mul_add_low(self, a: Self, b: Self) -> Self {
        self.wrapping_add(a.wrapping_mul(b).low())
    }
    #[inline(always)]
    fn mul_add_high(self, a: Self, b: Self) -> Self {
        self.wrapping_add(((u128::from(a) * u128::from(b << (64 - LIMB_BITS))) >> 64) as u64)
    }

    /// Sums each column in 128 bits, which takes half the multiplications.
    #[inline(always)]
    fn multiply_add(columns: &mut [Self; 16], a: &[Self; 8], b: &[Self; 8]) {
        let mut carry = 0;
        each_limb!(k => { columns[k] = columns[k].add(column(k, a, b, &mut carry)) });
        each_limb!(k => { columns[8 + k] = columns[8 + k].add(column(8 + k, a, b, &mut carry)) });
    }

    #[inline(always)]
    fn clear_low_half<const D: usize>(integers: &mut [[Self; 16]; D]) {
        for t in integers {
            // The carries of t, which are signed, are summed apart from those of m p.
            let (mut m, mut carry) = ([0; 8], 0);
            each_limb!(k => {
                let low = t[k].add(column(k, &m, &P, &mut carry));
                m[k] = 0.mul_add_low(low, MINUS_P_INVERSE[0]);
                carry += 0.mul_add_high(m[k], P[0]);
                t[k + 1] = t[k + 1].add(low.add(LIMB_MASK).high());
            });
            each_limb!(k => { t[8 + k] = t[8 + k].add(column(8 + k, &m, &P, &mut carry)) });
        }
    }
}

/// Column `k` of a product: its low limb plus `carry`, which becomes the rest of it.
#[inline(always)]
fn column(k: usize, a: &[u64; 8], b: &[u64; 8], carry: &mut u64) -> u64 {
    let mut sum = 0;
    each_limb!(i => {
        if let Some(&b) = b.get(k.wrapping_sub(i)) {
            sum += u128::from(a[i]) * u128::from(b);
        }
    });
    (sum as u64).low() + std::mem::replace(carry, (sum >> LIMB_BITS) as u64)
}

/// A value that holds one [`Packed::One`] in each lane.
pub trait Packed<L: Lanes>: Sized {
    /// The stored form of one lane.
    type One: Copy + 'static;

    /// Takes each lane from where `lane` says.
    fn gather<'a>(lane: impl Fn(usize) -> &'a Self::One) -> Self;

    /// Writes the first lanes to `part` of each of `targets`, as far as those go.
    fn scatter<T>(&self, targets: &mut [T], part: impl Fn(&mut T) -> &mut Self::One);

    /// The first values of a slice. Lanes past its end repeat its last value.
    fn load(values: &[Self::One]) -> Self {
        outlined!(L, { Self::gather(|lane| &values[lane.min(values.len() - 1)]) })
    }

    /// The same value in every lane.
    fn repeat(value: &Self::One) -> Self {
        Self::load(std::slice::from_ref(value))
    }

    /// Writes the first lanes to `targets`, as far as those go.
    fn store(&self, targets: &mut [Self::One]) {
        outlined!(L, { self.scatter(targets, |target| target) });
    }
}

/// The mask of the lanes for which `test` holds.
#[inline(always)]
pub fn mask_of<L: Lanes>(test: impl Fn(usize) -> bool) -> Mask {
    (0..L::COUNT).fold(0, |mask, lane| mask | Mask::from(test(lane)) << lane)
}

/// `value` of each lane, worked out once. The entries past the last lane repeat the first.
#[inline(always)]
pub fn each_lane<L: Lanes, T: Copy>(value: impl Fn(usize) -> T) -> [T; MAX_LANES] {
    let mut values = [value(0); MAX_LANES];
    for (lane, entry) in values.iter_mut().enumerate().take(L::COUNT).skip(1) {
        *entry = value(lane);
    }
    values
}
