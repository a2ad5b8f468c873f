//! Asking a published or a kept model.

use std::path::PathBuf;

use backprop::predict::{Answer, Reply};
use protocol::model::{Grant, Interface};

use super::columns::Columns;
use super::model_file::{EachPrediction, Heading};
use super::names::Found;
use super::rows::{RowOptions, Rows};
use crate::client::{Client, Model, Replies, Target};
use crate::error::{Error, Result, require};
use crate::events::{Event, Observer, Work, during};

/// How files become a query.
#[derive(Clone, Debug, Default)]
pub struct QueryOptions {
    /// Use the nearest end of the model's range for a number outside it.
    pub clamp: bool,
    /// How to read the files.
    pub rows: RowOptions,
}

/// Rows that have been checked, and that the quota has room for.
pub struct QueryRows<'a> {
    served: &'a Served<'a>,
    rows: Rows<'a>,
    total: usize,
}

/// Two rows' scores.
pub struct Ranking {
    /// The class whose probability is the score. A regression has none.
    pub class: Option<String>,
    /// Each row's name and score.
    pub scores: Vec<(String, f64)>,
    /// The name of the row with the higher score, unless they are equal.
    pub higher: Option<String>,
}

/// A model at the services that this owner may ask.
pub struct Served<'a> {
    client: &'a Client,
    target: Target,
    grant: Grant,
    /// Which model it is.
    pub found: Found,
}

fn own_grant(client: &Client, Model { summary, .. }: &Model) -> Result<Grant> {
    let name = &summary.name;
    let waits = match summary.kept_job {
        Some(_) => "waits for the approval of its contributors",
        None => "has no weights yet; its publisher sends them once all contributors approve",
    };
    require!(summary.live, "model {name:?} {waits}");
    let grant = summary.grants.iter().find(|grant| grant.owner == client.fingerprint()).copied();
    grant.ok_or_else(|| Error::Invalid(format!("you have no grant for model {name:?}; ask its publisher")))
}

impl<'a> Served<'a> {
    /// The model that a name or an ID [stands for](Client::find_served). A name is pinned to it from now on.
    pub fn find(client: &'a Client, wanted: &str) -> Result<Self> {
        let found = client.find_served(wanted)?;
        let (target, grant) = match &found {
            Found::Offered(model) => (client.target(model)?, own_grant(client, model)?),
            Found::Kept(job) => (client.kept_target(job)?, client.require_kept_grant(job.id)?),
        };
        found.pin(wanted).map(|pin| client.pins.add(wanted, pin)).transpose()?;
        Ok(Self { client, target, grant, found })
    }

    /// Reads and checks every row before any of the quota is spent.
    pub fn open(&self, files: &[PathBuf], options: &QueryOptions, observer: &dyn Observer) -> Result<QueryRows<'_>> {
        let columns = Columns::of(&self.target.interface)?;
        let (rows, mut total) =
            (Rows::open(files, columns, self.target.interface.picture, &options.rows, observer)?, 0);
        let warnings = rows.each(options.clamp, &mut |_, _| {
            total += 1;
            Ok(())
        })?;
        warnings.iter().for_each(|warning| observer.on(Event::Warning(warning)));
        if let Err(spent) = self.grant.require(total) {
            let remedy = if let Found::Kept(_) = self.found {
                "its job fixed that quota for good"
            } else {
                "its publisher can raise it"
            };
            return Err(Error::Invalid(format!("{spent}; {remedy}")));
        }
        Ok(QueryRows { served: self, rows, total })
    }

    /// Asks batch by batch, and hands on each reply as it comes.
    fn each(
        &self,
        rows: &Rows<'_>,
        total: usize,
        observer: &dyn Observer,
        visit: &mut dyn FnMut(Option<&str>, Reply) -> Result<()>,
    ) -> Result<()> {
        let shape = &self.target.interface.shape;
        let report = |done| observer.on(Event::Rows { work: Work::Asking, done, total });
        let (mut ids, mut words, mut done, mut traffic) = (Vec::new(), backprop::fixed::Words::default(), 0, 0);
        let mut add_row = |id: Option<&str>, row: &[f64]| {
            ids.push(id.map(String::from));
            words.extend(row.iter().enumerate().map(|(input, &value)| shape.input.word_at(input, value)));
            if ids.len() == shape.batch() || done + ids.len() == total {
                let Replies { replies, bytes } = self.client.query(&self.target, &std::mem::take(&mut words))?;
                (done, traffic) = (done + ids.len(), traffic + bytes);
                ids.drain(..).zip(replies).try_for_each(|(id, reply)| visit(id.as_deref(), reply))?;
                report(done);
            }
            Ok(())
        };
        during(observer, Work::Asking, || {
            report(0);
            rows.each(true, &mut add_row)
        })?;
        require!(done == total && ids.is_empty(), "the file changed while it was being read");
        let left = (self.grant.quota < u32::MAX as usize).then(|| self.grant.left() - total);
        observer.on(Event::Asked { rows: total, traffic_bytes: traffic, left });
        Ok(())
    }

    /// Scores two images, or the two rows of a table, and says which ranks higher. A classifier's score is the
    /// probability of `class`, by default its last.
    pub fn rank(
        &self,
        files: &[PathBuf],
        class: Option<&str>,
        options: &QueryOptions,
        observer: &dyn Observer,
    ) -> Result<Ranking> {
        let Interface { classes, shape, .. } = &self.target.interface;
        require!(classes.is_empty() || shape.answer == Answer::Probabilities, Error::CannotRank);
        let outputs = shape.outputs();
        require!(!classes.is_empty() || outputs == 1, "this model predicts {outputs} numbers, so it cannot rank");
        let unknown = |class| Error::Invalid(format!("the model has no class {class:?}; its classes are {classes:?}"));
        let class =
            class.map(|class| classes.iter().position(|own| own == class).ok_or_else(|| unknown(class))).transpose()?;
        require!(class.is_some() || classes.len() <= 2, Error::NoClassToRankBy(classes.clone()));
        let (class, QueryRows { rows, total, .. }) = (class.unwrap_or(1), self.open(files, options, observer)?);
        require!(total == 2, "ranking takes two images, or a table of two rows, not {total}");

        let mut scores: Vec<(String, f64)> = Vec::new();
        self.each(&rows, total, observer, &mut |id, reply| {
            let score = match reply {
                Reply::Number(number) => number,
                Reply::Numbers(numbers) => numbers[0],
                Reply::Class { probabilities, .. } => probabilities[class],
            };
            scores.push((id.map_or_else(|| format!("row {}", scores.len() + 1), String::from), score));
            Ok(())
        })?;
        let higher = (scores[0].1 != scores[1].1).then(|| scores[usize::from(scores[1].1 > scores[0].1)].0.clone());
        Ok(Ranking { class: classes.get(class).cloned(), scores, higher })
    }
}

impl QueryRows<'_> {
    /// What the predictions will hold.
    pub fn heading(&self) -> Heading<'_> {
        let Interface { classes, shape, .. } = &self.served.target.interface;
        let classes = classes.iter().map(String::as_str).collect();
        Heading {
            id_name: self.rows.id_name(),
            classes,
            is_scored: shape.answer == Answer::Probabilities,
            horizons: &[],
        }
    }

    /// Spends the quota on these rows. If the query breaks off, `each` has had the answers before that.
    pub fn predict(&self, observer: &dyn Observer, each: EachPrediction) -> Result<()> {
        self.served.each(&self.rows, self.total, observer, &mut |id, reply| Ok(each(id, &reply.into())?))
    }
}
