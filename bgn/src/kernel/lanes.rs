//! The machine words that every algorithm is written over. A `u64` is the one-lane vector, and the form in which
//! values are stored.

use super::limbs::{LIMB_MASK, Limbs, MINUS_P_INVERSE, P, each_limb};
use super::vector_limbs;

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

/// Calls intrinsics that touch no memory, in the module of a back end.
#[cfg(any(target_arch = "x86_64", all(target_arch = "aarch64", target_feature = "neon")))]
macro_rules! intrinsic {
    ($call:expr) => {
        // SAFETY: the CPU has the instructions (see the documentation of the calling module), and they need nothing else.
        unsafe { $call }
    };
}
#[cfg(any(target_arch = "x86_64", all(target_arch = "aarch64", target_feature = "neon")))]
pub(super) use intrinsic;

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
    /// Writes the first [`Self::COUNT`] words.
    #[inline(always)]
    fn store_words(self, words: &mut [u64]) {
        Self::scatter(&[self; 8], |lane, row| words[lane] = row[0]);
    }
    /// Like [`Self::load`] from `row[at - 1..]`, with a zero before the row's start.
    #[inline(always)]
    fn load_previous(row: &[u64; 8], at: usize) -> Self {
        let [a, b, c, d, e, f, g, _] = *row;
        Self::load(&[0, a, b, c, d, e, f, g][at..])
    }
    /// Transposes one row of limbs a lane into one vector a limb.
    fn gather<'a>(row: impl Fn(usize) -> &'a [u64; 8]) -> [Self; 8];
    /// The inverse of [`Self::gather`].
    fn scatter(limbs: &[Self; 8], put: impl FnMut(usize, [u64; 8]));
    /// Asks for the cache line at the start of `value` to be fetched.
    fn prefetch<T>(_value: &T) {}

    fn add(self, other: Self) -> Self;
    fn sub(self, other: Self) -> Self;
    fn or(self, other: Self) -> Self;
    fn and(self, other: Self) -> Self;
    /// Times 2^`bits`, for `bits` below 64. Callers give constants.
    fn shift_left(self, bits: u32) -> Self;
    /// The signed number divided by 2^`bits` and rounded down, for `bits` below 64. Callers give constants.
    fn shift_right(self, bits: u32) -> Self;
    /// The low 52 bits.
    fn low(self) -> Self;
    /// The rest, as a signed number.
    fn high(self) -> Self;
    /// The rest, as an unsigned number, which on some CPUs is less work.
    fn unsigned_high(self) -> Self;
    fn zeros(self) -> Mask;
    fn negatives(self) -> Mask;
    /// `set` in the lanes of `mask`, and `clear` in the others.
    fn select(mask: Mask, set: Self, clear: Self) -> Self;

    /// Adds the low limb of `a * b`. Only the low limbs of `a` and `b` count.
    fn mul_add_low(self, a: Self, b: Self) -> Self;
    /// Adds the high limb of `a * b`. Both must fit a limb.
    fn mul_add_high(self, a: Self, b: Self) -> Self;

    /// Propagates signed carries. The top limb holds the sign and whatever overflows.
    #[inline(always)]
    fn carry(limbs: [Self; 8]) -> [Self; 8] {
        vector_limbs::carry_with(limbs, Self::high)
    }

    /// Adds `factor`, which must fit a limb, times a constant. The top limb is right only in its low 52 bits.
    #[inline(always)]
    fn add_multiple(limbs: &mut [Self; 8], factor: Self, of: &Limbs) {
        each_limb!(i => {
            limbs[i] = limbs[i].mul_add_low(factor, Self::splat(of[i]));
            if i < 7 {
                limbs[i + 1] = limbs[i + 1].mul_add_high(factor, Self::splat(of[i]));
            }
        });
    }

    /// The schoolbook product, in columns within 2^56 of zero. How it is spread over them depends on the back end.
    #[inline(always)]
    fn multiply(a: &[Self; 8], b: &[Self; 8]) -> [Self; 16] {
        let mut columns = [Self::splat(0); 16];
        Self::multiply_add(&mut columns, a, b);
        columns
    }

    /// Adds [`Self::multiply`] to `columns`: 128 multiplications, 64 cycles with IFMA on Zen 5.
    #[inline(always)]
    fn multiply_add(columns: &mut [Self; 16], a: &[Self; 8], b: &[Self; 8]) {
        each_limb!(i => {
            each_limb!(j => { columns[i + j] = columns[i + j].mul_add_low(a[i], b[j]) });
            each_limb!(j => { columns[i + j + 1] = columns[i + j + 1].mul_add_high(a[i], b[j]) });
        });
    }

    /// Adds `(x[0] + c[1][j]) (x[1] + c[0][j])`, and the same for the three other pairs, to the low and the high limb of
    /// column j. Each sum must fit a limb. How a product is spread over the two limbs depends on the back end.
    #[inline(always)]
    fn add_crossed_products(columns: &mut [[Self; 2]; 8], x: &[Self; 8], c: &[Limbs; 8]) {
        for (&[x0, x1], [c0, c1]) in x.as_chunks().0.iter().zip(c.as_chunks().0) {
            each_limb!(j => {
                let (a, b, [low, high]) = (x0.add(Self::splat(c1[j])), x1.add(Self::splat(c0[j])), columns[j]);
                columns[j] = [low.mul_add_low(a, b), high.mul_add_high(a, b)];
            });
        }
    }

    /// The limb just below the point, in the sum of twelve integers times binary fractions. A term is an integer and a
    /// fraction whose most significant limb is first. The lanes run along the limbs, and the result is the low limb of
    /// their total. It falls short by less than 2^16, and is never too large.
    #[inline(always)]
    fn fraction_of_sum<'a>(term: impl Fn(usize) -> [&'a Limbs; 2]) -> Self {
        let mut sums = [Self::splat(0); 4];
        for k in 0..12 {
            let [limbs, fraction] = term(k);
            for at in 0..8 / Self::COUNT {
                let at = at * Self::COUNT;
                let fraction = Self::load(&fraction[at..]);
                sums[k % 2] = sums[k % 2].mul_add_low(Self::load(&limbs[at..]), fraction);
                sums[2 + k % 2] = sums[2 + k % 2].mul_add_high(Self::load_previous(limbs, at), fraction);
            }
        }
        sums[0].add(sums[1]).add(sums[2].add(sums[3]))
    }

    /// The sum of the lanes of each of eight vectors, in as many vectors as that takes.
    #[inline(always)]
    fn totals(vectors: &[Self; 8]) -> [Self; 8] {
        let mut totals = [Self::splat(0); 8];
        Self::scatter(
            vectors,
            #[inline(always)]
            |_, words| {
                for (total, words) in totals.iter_mut().zip(words.chunks(Self::COUNT)) {
                    *total = total.add(Self::load(words));
                }
            },
        );
        totals
    }

    /// Each integer over 2^416 modulo p, not carried. It exceeds the real quotient by less than (1 + 2^-49) p.
    ///
    /// This takes 128 multiplications. Each round waits for the last, so the integers are interleaved.
    #[inline(always)]
    fn divide_by_radix<const D: usize>(integers: &[[Self; 16]; D]) -> [[Self; 8]; D] {
        let mut integers = *integers;
        each_limb!(i => {
            for t in &mut integers {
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
        let mut out = [[Self::splat(0); 8]; D];
        for part in 0..D {
            out[part] = vector_limbs::upper_half(&integers[part]);
        }
        out
    }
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
