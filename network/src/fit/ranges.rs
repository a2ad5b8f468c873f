//! The public range of each number. Every client sees these, so they are wide and round, and show no single value.
//!
//! A row is refused if any one of its hundreds of numbers is outside its range, so each range must be very safe. The
//! calibration rows are dealt into two halves, and how far one half reaches past the other sets the margin.

/// The least and the greatest value.
type Range = [f64; 2];
/// A column's range in each half of the rows.
pub type Extremes = [Range; 2];

/// The range of no values.
pub const NOTHING: Range = [f64::INFINITY, f64::NEG_INFINITY];
/// Without calibration, inputs are taken to be standardised once the graph has scaled them, and at most this large.
const STANDARDISED: f64 = 8.0;
/// No range is made from a narrower span.
const LEAST_SPAN: f64 = 1e-20;
/// Ranges may be made safer or plainer at this many times the first layer's bound.
const AFFORDABLE: f64 = 2.0;

pub fn hull(first: Range, second: Range) -> Range {
    [first[0].min(second[0]), first[1].max(second[1])]
}

pub fn span([low, high]: Range) -> f64 {
    high - low
}

pub fn whole([even, odd]: Extremes) -> Range {
    hull(even, odd)
}

/// Moves the ends outwards to multiples of a power of two, of which `size` has about four.
fn rounded([low, high]: Range, size: f64) -> Range {
    let step = size.log2().ceil().exp2() / 4.0;
    [(low / step).floor() * step + 0.0, (high / step).ceil() * step + 0.0]
}

/// The range of an input that the graph scales to 0 at `middle`, and to 1 a `unit` further.
pub fn standardised((middle, unit): (f64, f64)) -> Range {
    let reach = STANDARDISED * unit;
    rounded([middle - reach, middle + reach], reach)
}

/// The least value, if every column has it in both halves, as with counts, pixels and rectified embeddings.
fn common_floor(columns: &[Extremes], all: Range) -> Option<f64> {
    columns.iter().flatten().all(|half| half[0] == all[0]).then_some(all[0])
}

/// Whether many columns reach the greatest value in both halves, as pixels do white. Scaling each column to its own
/// greatest value does not pass for that.
fn has_ceiling(columns: &[Extremes], all: Range) -> bool {
    let is_full = |halves: &&Extremes| halves.iter().all(|half| all[1] - half[1] <= 0.01 * span(all));
    span(all) >= LEAST_SPAN && columns.iter().filter(is_full).count() >= (columns.len() / 8).max(8)
}

/// Each column's range with a margin on both sides. A span counts as `least_span` or more.
fn widened(columns: &[Extremes], least_span: f64, margins: Range, floor: Option<f64>) -> Vec<Range> {
    let mut needed = [margins[0]; 2];
    for (seen, new) in columns.iter().flat_map(|&[even, odd]| [(even, odd), (odd, even)]) {
        let size = span(seen).max(least_span);
        if size > 0.0 && span(seen) >= 0.0 {
            needed = [needed[0].max((seen[0] - new[0]) / size), needed[1].max((new[1] - seen[1]) / size)];
        }
    }
    let [below, above] = needed.map(|margin| margin.min(margins[1]));
    let widen = |&halves: &Extremes| {
        let range @ [low, high] = whole(halves);
        let size = Some(span(range).max(least_span)).filter(|&size| size > 0.0).unwrap_or(high.abs().max(1.0));
        let size = size.max(LEAST_SPAN);
        rounded([floor.unwrap_or(low - below * size), high + above * size], size)
    };
    columns.iter().map(widen).collect()
}

/// Ranges for columns that each have a value. `weights` has the sum of the sizes of each one's weights, and no
/// margin is more than `most` spans.
pub fn calibrated(columns: &[Extremes], weights: &[f64], most: f64) -> Vec<Range> {
    let pooled = columns.iter().fold([NOTHING; 2], |all, own| [hull(all[0], own[0]), hull(all[1], own[1])]);
    let (all, count) = (whole(pooled), columns.len());
    // A floor other than 0 is believed only together with a ceiling.
    let floor = common_floor(columns, all);
    if floor.is_some() && has_ceiling(columns, all) {
        return vec![rounded(all, span(all)); count];
    }
    let floor = floor.filter(|&floor| floor == 0.0 && count >= 8);

    // The first layer's bound is in proportion to this.
    let cost = |ranges: &[Range]| ranges.iter().zip(weights).map(|(&range, weight)| span(range) * weight).sum::<f64>();
    // A column that has hardly moved may yet move as far as the others do.
    let mut spans: Vec<f64> = columns.iter().map(|&halves| span(whole(halves))).collect();
    spans.sort_by(f64::total_cmp);
    let own = widened(columns, 0.0, [1.0, most], floor);
    // One range for all says the least about the rows.
    let one = vec![widened(&[pooled], 0.0, [0.5, most], floor)[0]; count];
    let evened = widened(columns, spans.get(count / 2).copied().unwrap_or(0.0), [1.0, most], floor);
    let budget = AFFORDABLE * cost(&own).min(cost(&evened));
    [one, evened].into_iter().find(|ranges| cost(ranges) <= budget).unwrap_or(own)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pixels_keep_their_limits_and_unlike_columns_get_round_ranges_with_room() {
        let pixels = [vec![[[0.0, 255.0], [0.0, 254.0]]; 9], vec![[[0.0, 0.0], [0.0, 40.0]]; 7]].concat();
        assert_eq!(calibrated(&pixels, &[1.0; 16], 8.0), [[0.0, 256.0]; 16]);
        let unlike = [[2019.0, 2024.0], [0.01, 0.03], [-3.0, 5.0], [7.0, 7.0]].map(|range| [range; 2]);
        let ranges = calibrated(&unlike, &[1.0, 250.0, 1.0, 1.0], 8.0);
        assert_eq!(ranges, [[2014.0, 2030.0], [-0.015625, 0.0546875], [-12.0, 14.0], [0.0, 14.0]]);
    }
}
