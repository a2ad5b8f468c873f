//! The cohort table under the names and in the units of the schema.

use backprop::{CellSummary, Cohort, Figure};
use jiff::SignedDuration;
use jiff::civil::Date;
use serde::Serialize;
use table::{Column, Kind, Schema};

use super::facts::Contribution;
use super::grid::{Grid, NONE, Notation, decimals_for};
use super::scores::owner_name;

const WHOLE: Notation = Notation::Decimals(0);
/// Two owners' means are far apart from this many of their standard deviations on, or from this ratio.
const FAR_DEVIATIONS: f64 = 1.5;
const FAR_RATIO: f64 = 2.0;
/// A gap must also be this many standard errors, the noise included.
const SURE: f64 = 3.5;
/// A deviation and quartiles are shown from this many times the margin of the filled cells on.
const SHAPE_MARGINS: f64 = 5.0;

/// How each column is distributed, overall and by owner.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct CohortTable {
    /// The job's differential privacy, or `None` if it was exact.
    pub epsilon: Option<f64>,
    /// Each column that some upload holds.
    pub columns: Vec<DescribedColumn>,
    /// A sentence for each number whose owners differ so much that they may use different units.
    pub warnings: Vec<String>,
    #[serde(skip)]
    owners: Vec<(usize, String)>,
}

/// One column of the table.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct DescribedColumn {
    /// Its name.
    pub name: String,
    /// All its cells.
    #[serde(flatten)]
    pub overall: Described,
    /// The cells of each owner that holds it. One that several fill counts for the first.
    pub by_owner: Vec<OwnersCells>,
    #[serde(skip)]
    pub(crate) column: Column,
    #[serde(skip)]
    pub(crate) is_doubtful: bool,
}

/// One owner's cells of a column.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct OwnersCells {
    /// Its name.
    pub owner: String,
    /// Its cells.
    #[serde(flatten)]
    pub cells: Described,
    #[serde(skip)]
    site: usize,
}

/// Some cells of a column. A margin is how far the noise moves its figure, 19 times in 20. Dates are days since 1970.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Described {
    /// How many are filled.
    pub filled: u64,
    /// Its margin.
    pub filled_margin: f64,
    /// A number's figures.
    #[serde(flatten)]
    pub number: Option<NumberFigures>,
    /// A category's counts.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub categories: Vec<CategoryCount>,
}

/// How a number is distributed.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct NumberFigures {
    /// The mean.
    pub mean: f64,
    /// Its margin.
    pub mean_margin: f64,
    /// The standard deviation, unless the noise leaves no positive variance.
    pub sd: Option<f64>,
    /// Its margin.
    pub sd_margin: Option<f64>,
    /// The lower quartile, the median and the upper quartile, read from the histogram.
    pub quartiles: Option<[f64; 3]>,
    /// The cells in equal stretches of the schema's range, on its scale.
    pub histogram: Vec<u64>,
    /// Whether the cells are too few to tell from the noise, so that these figures say next to nothing.
    pub is_drowned: bool,
}

/// The cells that have one category.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct CategoryCount {
    /// The category.
    pub name: String,
    /// How many they are.
    pub count: u64,
    /// Its margin.
    pub margin: f64,
}

impl Described {
    fn new(column: &Column, summary: &CellSummary) -> Self {
        let with_filled =
            |filled: Figure| Self { filled: filled.value as u64, filled_margin: filled.margin(), ..Self::default() };
        match (summary, column.kind.axis()) {
            (CellSummary::Number(distribution), Some(axis)) => {
                let value = |code| axis.value(code);
                let quartiles =
                    || Some([distribution.quantile(0.25)?, distribution.quantile(0.5)?, distribution.quantile(0.75)?]);
                let number = distribution.moments(&value).map(|moments| NumberFigures {
                    mean: moments.mean.value,
                    mean_margin: moments.mean.margin(),
                    sd: moments.deviation.map(|deviation| deviation.value),
                    sd_margin: moments.deviation.map(Figure::margin),
                    quartiles: quartiles().map(|codes| codes.map(value)),
                    histogram: distribution.histogram().into_iter().map(|count| count.round() as u64).collect(),
                    is_drowned: !distribution.stands_out(),
                });
                Self { number, ..with_filled(distribution.filled()) }
            }
            (CellSummary::Categories { filled, counts }, _) => {
                let count = |(name, count): (&str, &Figure)| CategoryCount {
                    name: name.into(),
                    count: count.value as u64,
                    margin: count.margin(),
                };
                let categories = column.kind.categories().into_iter().zip(counts).map(count).collect();
                Self { categories, ..with_filled(*filled) }
            }
            (CellSummary::Number(_), None) => Self::default(),
        }
    }

    /// A number's figures, unless they are noise alone.
    pub(crate) fn readable(&self) -> Option<&NumberFigures> {
        self.number.as_ref().filter(|number| !number.is_drowned)
    }

    /// The same if the cells are so many that the noise leaves the histogram its shape.
    fn shaped(&self) -> Option<&NumberFigures> {
        self.readable().filter(|_| self.filled as f64 >= SHAPE_MARGINS * self.filled_margin)
    }

    /// The standard deviation and its margin, if it is worth showing.
    fn deviation(&self) -> Option<(f64, f64)> {
        let number = self.shaped()?;
        number.sd.zip(number.sd_margin).filter(|(sd, margin)| margin <= sd)
    }
}

impl NumberFigures {
    /// The least and the greatest standard deviation that the noise allows.
    fn sd_ends(&self) -> [f64; 2] {
        self.sd.zip(self.sd_margin).map_or([0.0, self.spread()], |(sd, margin)| [sd - margin, sd + margin])
    }

    /// The standard deviation. Noise can shrink that to nothing, so with noise it is at least what the quartiles suggest.
    fn spread(&self) -> f64 {
        let quartiles = self.quartiles.filter(|_| self.mean_margin > 0.0);
        self.sd.unwrap_or(0.0).max(quartiles.map_or(0.0, |[lower, _, upper]| (upper - lower) / 1.35))
    }
}

fn with_margin(notation: Notation, value: f64, margin: f64) -> String {
    notation.value(value) + &if margin > 0.0 { format!(" ±{}", notation.value(margin)) } else { String::new() }
}

/// A line of the table: its name, and its entry for some of a column's cells.
type Line<'a> = (String, Box<dyn Fn(&Described) -> String + 'a>);

impl DescribedColumn {
    /// How its numbers are written, from their spread.
    fn notation(&self) -> Notation {
        let spreads = self
            .by_owner
            .iter()
            .filter_map(|own| own.cells.readable())
            .map(|own| own.sd.unwrap_or(0.0).max(own.mean_margin));
        let least = spreads.filter(|&spread| spread > 0.0).reduce(f64::min).unwrap_or(1.0);
        if matches!(self.column.kind, Kind::Date { .. }) { WHOLE } else { Notation::Decimals(decimals_for(least)) }
    }

    /// A value of the column, which may be a date.
    pub(crate) fn value(&self, value: f64) -> String {
        let since = SignedDuration::try_from_secs_f64(value.round() * 86_400.0).ok();
        match since.and_then(|since| Date::constant(1970, 1, 1).checked_add(since).ok()) {
            Some(date) if matches!(self.column.kind, Kind::Date { .. }) => date.to_string(),
            _ => self.notation().value(value),
        }
    }

    /// The whole's mean lies between its owners', though noise and bins that only some count may have moved it out.
    fn keep_mean_between_owners(&mut self) {
        let means: Option<Vec<f64>> = self.by_owner.iter().map(|own| Some(own.cells.readable()?.mean)).collect();
        if let Some((number, means)) = self.overall.number.as_mut().filter(|own| own.mean_margin > 0.0).zip(means) {
            let [least, most] =
                [f64::min, f64::max].map(|end| means.iter().copied().reduce(end).unwrap_or(number.mean));
            number.mean = number.mean.max(least).min(most);
        }
    }

    /// A sentence on the two owners whose means are furthest apart, if chance and noise cannot explain a wide gap.
    fn doubt(&self) -> Option<String> {
        let sites: Vec<_> = self.by_owner.iter().filter_map(|own| Some((own, own.cells.readable()?))).collect();
        let pairs = sites.iter().flat_map(|low| sites.iter().map(move |high| (low, high)));
        let is_far =
            |&(&(first, low), &(second, high)): &(&(&OwnersCells, &NumberFigures), &(&OwnersCells, &NumberFigures))| {
                let variance = |own: &OwnersCells, number: &NumberFigures| {
                    number.spread().powi(2) / own.cells.filled.max(1) as f64 + (number.mean_margin / 1.96).powi(2)
                };
                let gap = high.mean - low.mean;
                // The means must be far apart wherever in their margins they lie.
                let (lower, higher) = (low.mean + low.mean_margin, high.mean - high.mean_margin);
                let ([least_low, _], [_, most_high]) = (low.sd_ends(), high.sd_ends());
                let is_multiple = lower > 0.0 && higher >= FAR_RATIO * lower && most_high >= FAR_RATIO * least_low;
                first.cells.filled.min(second.cells.filled) >= 5
                    && gap > SURE * (variance(first, low) + variance(second, high)).sqrt()
                    && (is_multiple
                        || higher - lower
                            >= FAR_DEVIATIONS * low.spread().powi(2).midpoint(high.spread().powi(2)).sqrt())
            };
        let gap = |(low, high): &(&(_, &NumberFigures), &(_, &NumberFigures))| high.1.mean - low.1.mean;
        let (&(first, low), &(second, high)) = pairs.filter(is_far).max_by(|a, b| gap(a).total_cmp(&gap(b)))?;
        let is_number = matches!(self.column.kind, Kind::Number { .. });
        let ratio = (is_number && low.mean > 2.0 * low.mean_margin)
            .then(|| format!(", {:.1} times as much", high.mean / low.mean));
        Some(format!(
            "{:?} has the mean {} at {} and {} at {}{}. Check that both use the same {}.",
            self.name,
            self.value(low.mean),
            first.owner,
            self.value(high.mean),
            second.owner,
            ratio.unwrap_or_default(),
            if is_number { "unit" } else { "definition" }
        ))
    }

    fn lines(&self) -> Vec<Line<'_>> {
        let unit = self.column.details.unit.as_ref().map(|unit| format!(" ({unit})")).unwrap_or_default();
        let name = format!("{}{unit}{}", self.name, if self.is_doubtful { " (!)" } else { "" });
        let filled = |own: &Described| format!("n = {}", with_margin(WHOLE, own.filled as f64, own.filled_margin));
        let mut lines: Vec<Line<'_>> = vec![(name, Box::new(filled))];
        for (index, category) in self.overall.categories.iter().enumerate() {
            let cell = move |own: &Described| {
                let total: u64 = own.categories.iter().map(|own| own.count).sum();
                let CategoryCount { count, margin, .. } = own.categories[index];
                let share = Notation::Percent.value(count as f64 / total.max(1) as f64);
                format!("{} ({share})", with_margin(WHOLE, count as f64, margin))
            };
            lines.push((format!("  {}", category.name), Box::new(cell)));
        }
        if self.overall.categories.is_empty() {
            let mut add = |name: &str, cell: fn(&Self, &Described) -> Option<String>| {
                let cell = move |own: &Described| cell(self, own).unwrap_or(NONE.into());
                lines.push((name.into(), Box::new(cell)));
            };
            add("  mean", |column, own| {
                let own = own.readable()?;
                let margin = (own.mean_margin > 0.0).then(|| format!(" ±{}", column.notation().value(own.mean_margin)));
                Some(column.value(own.mean) + &margin.unwrap_or_default())
            });
            add("  standard deviation", |column, own| {
                own.deviation().map(|(sd, margin)| with_margin(column.notation(), sd, margin))
            });
            add("  median (quartiles)", |column, own| {
                let [lower, median, upper] = own.shaped()?.quartiles?.map(|quartile| column.value(quartile));
                Some(format!("{median} ({lower} to {upper})"))
            });
        }
        lines
    }
}

impl CohortTable {
    /// Names the columns and owners of a `describe` job's result.
    pub fn new(schema: &Schema, cohort: &Cohort, contributions: &[Contribution], epsilon: Option<f64>) -> Self {
        let mut table = Self { epsilon, columns: Vec::new(), warnings: Vec::new(), owners: Vec::new() };
        for own in &cohort.columns {
            let column = &schema.columns()[own.column];
            let of_owner = |(site, cells): &(usize, CellSummary)| OwnersCells {
                owner: owner_name(contributions, *site),
                cells: Described::new(column, cells),
                site: *site,
            };
            let mut described = DescribedColumn {
                name: column.name.clone(),
                overall: Described::new(column, &own.overall),
                by_owner: own.sites.iter().map(of_owner).collect(),
                column: column.clone(),
                is_doubtful: false,
            };
            described.keep_mean_between_owners();
            let doubt = described.doubt();
            described.is_doubtful = doubt.is_some();
            table.warnings.extend(doubt);
            table.owners.extend(described.by_owner.iter().map(|own| (own.site, own.owner.clone())));
            table.columns.push(described);
        }
        table.owners.sort();
        table.owners.dedup();
        table
    }

    /// The table for people to read.
    pub fn grid(&self) -> Grid {
        let owners = if self.owners.len() > 1 { &self.owners[..] } else { &[] };
        let rows = self.columns.iter().flat_map(|column| {
            column.lines().into_iter().map(move |(name, cell)| {
                let of_owner = |&(site, _): &(usize, String)| {
                    column.by_owner.iter().find(|own| own.site == site).map(|own| cell(&own.cells)).unwrap_or_default()
                };
                [name, cell(&column.overall)].into_iter().chain(owners.iter().map(of_owner)).collect()
            })
        });
        let mut notes = vec!["n counts the filled cells. Quartiles are coarse: they are read from a histogram.".into()];
        if self.epsilon.is_some() {
            notes.push(format!(
                "± says how far the noise moves a figure, 19 times in 20. {NONE} stands where the rows are too few to tell \
                 a figure from the noise. Rare extreme values are left out of a mean and a deviation."
            ));
        }
        Grid {
            title: "The cohort".into(),
            header: ["", "All"]
                .map(String::from)
                .into_iter()
                .chain(owners.iter().map(|(_, name)| name.clone()))
                .collect(),
            rows: rows.collect(),
            notes,
        }
    }

    /// The table for programs: a header, and a record for each figure of each column, overall and at each owner.
    pub fn records(&self) -> Vec<[String; 6]> {
        let mut records = vec![["column", "owner", "statistic", "category", "value", "margin"].map(String::from)];
        for column in &self.columns {
            let owners = column.by_owner.iter().map(|own| (&*own.owner, &own.cells));
            for (owner, cells) in [("", &column.overall)].into_iter().chain(owners) {
                let mut add = |statistic: &str, category: &str, value: f64, margin: Option<f64>| {
                    let (value, margin) = (value.to_string(), margin.map(|margin| (margin as f32).to_string()));
                    records.push(
                        [&*column.name, owner, statistic, category, &value, &margin.unwrap_or_default()]
                            .map(String::from),
                    );
                };
                add("filled", "", cells.filled as f64, Some(cells.filled_margin));
                cells.categories.iter().for_each(|own| add("count", &own.name, own.count as f64, Some(own.margin)));
                let Some(number) = cells.readable() else { continue };
                add("mean", "", number.mean, Some(number.mean_margin));
                cells.deviation().into_iter().for_each(|(sd, margin)| add("sd", "", sd, Some(margin)));
                let Some(number) = cells.shaped() else { continue };
                let quartiles =
                    ["lower_quartile", "median", "upper_quartile"].iter().zip(number.quartiles.iter().flatten());
                quartiles.for_each(|(name, &value)| add(name, "", value, None));
            }
        }
        records
    }
}
