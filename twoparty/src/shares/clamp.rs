//! Shifting and clamping in one operation, in the layers that a comparison alone takes.

use backprop::fixed::{Range, Words};

use super::{addend_for, in_slices};
use crate::Result;
use crate::ot::party::Party;
use crate::ot::transfers::flip;

impl Party<'_> {
    /// `floor(x / 2^bits)` within the limits, and if asked for, 1 where it is above the lower and not above the upper.
    pub fn clamp(&mut self, x: &[i64], range: Range, bits: u32, limits: Range, with_slope: bool) -> Result<Vec<Words>> {
        let range = range.shifted(bits);
        let (width, outputs) = (range.bits().max(1), 1 + usize::from(with_slope));
        let ends = [limits.min].into_iter().chain((limits.max < range.max).then_some(limits.max));
        let addends = Vec::from_iter(ends.map(|end| addend_for(range, end + 1)));
        in_slices(x.len(), 3 * (width + bits) as usize, outputs, |slice| {
            let (x, ends) = (Words::new(x[slice].to_vec()), addends.len());
            let (past, shifted) = if bits == 0 {
                (self.bit_of_sums(&x, width, &addends)?, x)
            } else {
                let (carries, signals) = self.low_carries_and_signals(&x, (bits, width), addends.clone())?;
                let carried_in = carries.clone();
                let shift = move |party: &mut Party<'_>| party.shifted(&x, bits, &carries);
                let (shifted, past) = self.alongside(shift, |party| party.pass_carries(&signals, Some(&carried_in)))?;
                (past, shifted)
            };

            // First each element's distance from the lower limit if it is inside, and then the bits as words.
            let (count, min, sends) = (shifted.len(), self.constant(limits.min), !self.chooses_next());
            let above = |element: usize| ends == 2 && past[2 * element + 1];
            let is_of_above = |item: usize| ends == 2 && item / count == 1;
            let bit = |item: usize| above(item % count) ^ (!is_of_above(item) && past[item % count * ends]);
            let worth = |item: usize| shifted.get(item).map_or(1, |value| value.wrapping_sub(min));
            let amount = |item, _| worth(item).wrapping_mul(flip(bit(item)));
            let items = count * (ends + outputs - 1);
            let shares = self.correlate_both_ways((items, 1), count, |item, _| bit(item), amount)?;
            let share =
                |item: usize| shares[item].wrapping_add(worth(item) * i64::from(bit(item) & (item < count || sends)));
            let results = (0..count).flat_map(|element| {
                let over = if ends == 2 { share(count + element).wrapping_mul(limits.max - limits.min) } else { 0 };
                let value = share(element).wrapping_add(over).wrapping_add(min);
                [value].into_iter().chain(with_slope.then(|| share(ends * count + element)))
            });
            let mut words = Words::new(Vec::with_capacity(count * outputs));
            words.extend(results);
            Ok(words)
        })
    }
}
