//! The curves y^2 = x^3 + 4 over Fp (`D` = 1) and y^2 = x^3 + 4(1 + i) over Fp2 (`D` = 2).
//!
//! Both have odd order, so the complete formulas of Renes, Costello and Batina hold for every pair of points, in
//! the subgroup or not, and no lane needs a branch of its own.

use super::constants::{CONSTANTS, X};
use super::field::{Factor, Field, Sum};
use super::invert::invert_all;
use super::lanes::{Lanes, Mask, Packed, outlined};
use super::task_size;
use crate::parallel;

/// A point, or (0, 0) for the point at infinity. Stored points are canonical.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub struct Affine<L, const D: usize> {
    pub x: Field<L, D>,
    pub y: Field<L, D>,
}

/// The point (x / z, y / z).
#[derive(Clone, Copy)]
pub struct Projective<L, const D: usize> {
    x: Field<L, D>,
    y: Field<L, D>,
    z: Field<L, D>,
}

/// Times the curve's constant term b.
#[inline(always)]
pub fn times_b<L: Lanes, const D: usize>(value: Sum<L, D>) -> Sum<L, D> {
    value.double().double().twist()
}

impl<const D: usize> Affine<u64, D> {
    pub const INFINITY: Self = Self { x: Field(Factor([[0; 8]; D])), y: Field(Factor([[0; 8]; D])) };

    pub fn is_infinity(&self) -> bool {
        self.y == Self::INFINITY.y
    }
}

impl<L: Lanes, const D: usize> Affine<L, D> {
    /// The lanes whose coordinates satisfy the curve's equation.
    pub fn on_curve(&self) -> Mask {
        outlined!(L, {
            let cube = self.x.square().wide(&self.x);
            (cube - self.y.wide_square()).reduce_plus(&times_b(Field::one().sum())).zeros()
        })
    }

    /// The lanes whose point, taken to be on the curve, has the prime order r.
    pub fn in_subgroup(&self) -> Mask {
        outlined!(L, {
            let multiple = Projective::from_affine(self).times(X.into());
            self.in_subgroup_given(&if D == 1 { multiple.times(X.into()) } else { multiple })
        })
    }

    /// The same, given the point's multiple by x^2 in G1 or by |x| in G2.
    ///
    /// An endomorphism acts as -x^2 on G1 and another as x on G2, and on no other points (Scott, 2021).
    pub fn in_subgroup_given(&self, multiple: &Projective<L, D>) -> Mask {
        outlined!(L, {
            let mut image = *self;
            if D == 1 {
                image.x = self.x.scale(&Factor::splat(&CONSTANTS.beta));
            } else {
                for (coordinate, factor) in [&mut image.x, &mut image.y].into_iter().zip(&CONSTANTS.psi) {
                    let factor = Factor(std::array::from_fn(|part| factor.0.0[part]));
                    *coordinate = coordinate.conjugate().mul(&Factor::splat(&factor));
                }
            }
            multiple.add_affine(&image).z.zeros()
        })
    }
}

impl<L: Lanes, const D: usize> Projective<L, D> {
    pub fn from_affine(point: &Affine<L, D>) -> Self {
        outlined!(L, {
            let (infinite, zero, one) = (point.y.zeros(), Field::zero(), Field::one());
            Self { x: point.x, y: Field::select(infinite, &one, &point.y), z: Field::select(infinite, &zero, &one) }
        })
    }

    /// Finishes an addition from the products of like coordinates and the sums of the crossed ones.
    fn combine([xx, yy, zz]: [&Field<L, D>; 3], [xy, yz, xz]: &[Sum<L, D>; 3]) -> Self {
        outlined!(L, {
            let bzz = times_b(zz.sum().triple());
            let (plus, minus) = ((*yy + bzz).factor(), (*yy - bzz).factor());
            let (xy, yz, bxz) = (xy.factor(), yz.factor(), times_b(xz.triple()).factor());
            let xx = xx.sum().triple().factor();
            Self {
                x: (xy.wide(&minus) - yz.wide(&bxz)).reduce(),
                y: (plus.wide(&minus) + xx.wide(&bxz)).reduce(),
                z: (yz.wide(&plus) + xx.wide(&xy)).reduce(),
            }
        })
    }

    pub fn add(&self, other: &Self) -> Self {
        outlined!(L, {
            let (xx, yy, zz) = (self.x.mul(&other.x), self.y.mul(&other.y), self.z.mul(&other.z));
            let crossed = [
                self.x.plus(&self.y).mul(&other.x.plus(&other.y)) - xx - yy,
                self.y.plus(&self.z).mul(&other.y.plus(&other.z)) - yy - zz,
                self.x.plus(&self.z).mul(&other.x.plus(&other.z)) - xx - zz,
            ];
            Self::combine([&xx, &yy, &zz], &crossed)
        })
    }

    /// Adds a point that is not at infinity.
    pub fn add_affine(&self, other: &Affine<L, D>) -> Self {
        outlined!(L, {
            let (xx, yy) = (self.x.mul(&other.x), self.y.mul(&other.y));
            let crossed = [
                self.x.plus(&self.y).mul(&other.x.plus(&other.y)) - xx - yy,
                self.z.mul(&other.y) + self.y,
                self.z.mul(&other.x) + self.x,
            ];
            Self::combine([&xx, &yy, &self.z], &crossed)
        })
    }

    pub fn double(&self) -> Self {
        outlined!(L, {
            let (yy, zz, xy, yz) = (self.y.square(), self.z.square(), self.x.mul(&self.y), self.y.mul(&self.z));
            let bzz = times_b(zz.sum().triple());
            let (minus, eight_yy) = ((yy - bzz.triple()).factor(), yy.sum().double().double().double().factor());
            Self {
                x: xy.wide(&minus).double().reduce(),
                y: (minus.wide(&(yy + bzz).factor()) + eight_yy.wide(&bzz.factor())).reduce(),
                z: eight_yy.mul(&yz),
            }
        })
    }

    /// The same multiple of every lane.
    pub fn times(&self, scalar: u128) -> Self {
        outlined!(L, {
            let Some(top) = scalar.checked_ilog2() else {
                return Self { x: Field::zero(), y: Field::one(), z: Field::zero() };
            };
            let mut multiple = *self;
            for bit in (0..top).rev() {
                multiple = multiple.double();
                if scalar >> bit & 1 == 1 {
                    multiple = multiple.add(self);
                }
            }
            multiple
        })
    }

    /// Takes `other` in the lanes of `mask`.
    #[inline(always)]
    pub fn assign_lanes(&mut self, mask: Mask, other: &Self) {
        self.x = Field::select(mask, &other.x, &self.x);
        self.y = Field::select(mask, &other.y, &self.y);
        self.z = Field::select(mask, &other.z, &self.z);
    }

    /// Canonical affine coordinates, for one inversion in all.
    pub fn normalise(points: &[Self]) -> Vec<Affine<L, D>> {
        outlined!(L, {
            let mut inverses = Vec::with_capacity(points.len());
            for point in points {
                inverses.push(Field::select(point.z.zeros(), &Field::one(), &point.z));
            }
            invert_all(&mut inverses);
            let mut affine = Vec::with_capacity(points.len());
            for (point, inverse) in points.iter().zip(&inverses) {
                let inverse = Field::select(point.z.zeros(), &Field::zero(), inverse);
                affine.push(Affine { x: point.x.mul(&inverse).canonical(), y: point.y.mul(&inverse).canonical() });
            }
            affine
        })
    }
}

impl<L: Lanes, const D: usize> Packed<L> for Affine<L, D> {
    type One = Affine<u64, D>;

    #[inline(always)]
    fn gather<'a>(lane: impl Fn(usize) -> &'a Self::One) -> Self {
        Self { x: Field::gather(|at| &lane(at).x), y: Field::gather(|at| &lane(at).y) }
    }

    #[inline(always)]
    fn scatter<T>(&self, targets: &mut [T], part: impl Fn(&mut T) -> &mut Self::One) {
        self.x.scatter(targets, |target| &mut part(target).x);
        self.y.scatter(targets, |target| &mut part(target).y);
    }
}

/// Replaces each vector of `points` by `change(index of its first point, vector)`, on all cores.
pub fn update<L: Lanes, const D: usize>(
    points: &mut [Affine<u64, D>],
    change: impl Fn(usize, Projective<L, D>) -> Projective<L, D> + Sync,
) {
    let size = task_size(points.len(), 32, 256);
    parallel::for_each(points.chunks_mut(size).enumerate(), |(task, points)| {
        let changed: Vec<_> = (points.chunks(L::COUNT).enumerate())
            .map(|(at, chunk)| change(task * size + at * L::COUNT, Projective::from_affine(&Affine::load(chunk))))
            .collect();
        for (vector, chunk) in Projective::normalise(&changed).iter().zip(points.chunks_mut(L::COUNT)) {
            vector.store(chunk);
        }
    });
}

/// Adds `addends` to `points`, one to one.
pub fn add<L: Lanes, const D: usize>(points: &mut [Affine<u64, D>], addends: &[Affine<u64, D>]) {
    update::<L, D>(points, |first, vector| vector.add(&Projective::from_affine(&Affine::load(&addends[first..]))));
}

/// Multiplies all `points` by one integer.
pub fn scale<L: Lanes, const D: usize>(points: &mut [Affine<u64, D>], factor: i128) {
    update::<L, D>(points, |_, mut vector| {
        outlined!(L, {
            if factor < 0 {
                vector.y = -vector.y;
            }
            vector.times(factor.unsigned_abs())
        })
    });
}
