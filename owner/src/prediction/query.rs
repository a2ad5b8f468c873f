//! Asking a published or a kept model.

use std::path::PathBuf;

use backprop::predict::{Answer, Input, Reply};
use protocol::model::{Grant, Interface, Picture};

use super::model_file::{EachPrediction, Heading};
use super::rows::{Columns, RowOptions, Rows};
use crate::client::Client;
use crate::client::jobs::Job;
use crate::client::models::{KeptModel, Model};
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

enum Form {
    Published(Box<Model>),
    /// With the scale and offset that bring a regression's output into the label's units.
    Kept(Box<KeptModel>, (f64, f64)),
}

/// A model at the services that this owner may ask.
pub struct Served<'a> {
    client: &'a Client,
    interface: Interface,
    grant: Grant,
    form: Form,
}

impl<'a> Served<'a> {
    /// A model that the cloud holds.
    pub fn published(client: &'a Client, model: Model) -> Result<Self> {
        let name = &model.offer.name;
        require!(
            model.summary.live,
            "model {name:?} has no weights yet; its publisher sends them once all contributors approve"
        );
        let grant = model.summary.grants.iter().find(|grant| grant.owner == client.fingerprint()).copied();
        let grant =
            grant.ok_or_else(|| Error::Invalid(format!("you have no grant for model {name:?}; ask its publisher")))?;
        Ok(Self { client, interface: model.offer.interface.clone(), grant, form: Form::Published(model.into()) })
    }

    /// A job's model that the two servers hold as shares.
    pub fn kept(client: &'a Client, job: &Job) -> Result<Self> {
        let (model, schema) = (client.kept_model(job)?, &job.study.schema);
        let mut units = (1.0, 0.0);
        if let Some(axis) = schema.label().kind.axis()
            && let Some(label) = client.outcome(job)?.network.label_scaling
        {
            units = axis.units(label);
        }
        let classes = schema.label().kind.categories().into_iter().map(String::from).collect();
        let interface = Interface {
            shape: model.shape.clone(),
            schema: Some(schema.clone()),
            fields: Vec::new(),
            classes,
            picture: Picture::default(),
        };
        Ok(Self { client, interface, grant: model.grant, form: Form::Kept(model.into(), units) })
    }

    /// Reads and checks every row before any of the quota is spent.
    pub fn open(&self, files: &[PathBuf], options: &QueryOptions, observer: &dyn Observer) -> Result<QueryRows<'_>> {
        let columns = match (&self.interface.schema, &self.interface.shape.input) {
            (Some(schema), _) => Columns::Schema(schema),
            (None, Input::Values { ranges, .. }) => Columns::Ranges(ranges),
            (None, Input::Cells { .. }) => {
                return Err(Error::invalid("the model's offer has no schema; ask its publisher"));
            }
        };
        let (rows, mut total) = (Rows::open(files, columns, self.interface.picture, &options.rows, observer)?, 0);
        let warnings = rows.each(options.clamp, &mut |_, _| {
            total += 1;
            Ok(())
        })?;
        warnings.iter().for_each(|warning| observer.on(Event::Warning(warning)));
        if let Err(spent) = self.grant.require(total) {
            let remedy = if let Form::Kept(..) = self.form {
                "its job fixed that quota for good"
            } else {
                "its publisher can raise it"
            };
            return Err(Error::Invalid(format!("{spent}; {remedy}")));
        }
        Ok(QueryRows { served: self, rows, total })
    }

    /// The replies to one batch, and its traffic if that is known.
    fn ask(&self, words: &[i64]) -> Result<(Vec<Reply>, u64)> {
        Ok(match &self.form {
            Form::Published(model) => self.client.query(model, words).map(|(replies, tally)| (replies, tally.bytes))?,
            Form::Kept(model, (scale, offset)) => {
                let in_units =
                    |reply| if let Reply::Number(sum) = reply { Reply::Number(sum * scale + offset) } else { reply };
                (self.client.query_kept(model, words)?.into_iter().map(in_units).collect(), 0)
            }
        })
    }

    /// Asks batch by batch, and hands on each reply as it comes.
    fn each(
        &self,
        rows: &Rows<'_>,
        total: usize,
        observer: &dyn Observer,
        visit: &mut dyn FnMut(Option<&str>, Reply) -> Result<()>,
    ) -> Result<()> {
        let shape = &self.interface.shape;
        let report = |done| observer.on(Event::Rows { work: Work::Asking, done, total });
        let (mut ids, mut words, mut done, mut traffic) = (Vec::new(), backprop::fixed::Words::default(), 0, 0);
        let mut add_row = |id: Option<&str>, row: &[f64]| {
            ids.push(id.map(String::from));
            words.extend(row.iter().enumerate().map(|(input, &value)| shape.input.word_at(input, value)));
            if ids.len() == shape.batch() || done + ids.len() == total {
                let (replies, bytes) = self.ask(&std::mem::take(&mut words))?;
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
        let Interface { classes, shape, .. } = &self.interface;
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
        let Interface { classes, shape, .. } = &self.served.interface;
        let classes = classes.iter().map(String::as_str).collect();
        Heading { id_name: self.rows.id_name(), classes, is_scored: shape.answer == Answer::Probabilities }
    }

    /// Spends the quota on these rows. If the query breaks off, `each` has had the answers before that.
    pub fn predict(&self, observer: &dyn Observer, each: EachPrediction) -> Result<()> {
        self.served.each(&self.rows, self.total, observer, &mut |id, reply| Ok(each(id, &reply.into())?))
    }
}
