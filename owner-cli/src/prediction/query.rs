//! Asking a published or a kept model.

use std::io::Write;
use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};
use backprop::predict::{Answer, Input, Reply};
use clap::Args;
use indicatif::DecimalBytes;
use owner::{Client, Job, KeptModel, Model};
use protocol::model::{Grant, Interface, Picture};
use serde_json::json;

use super::RowArgs;
use super::rows::{Columns, Rows};
use super::sheet::Sheet;
use crate::ui::{Meter, Ui, count};

/// How files become a query.
#[derive(Args, Clone, Debug, Default)]
pub struct QueryArgs {
    /// Use the nearest end of the model's range for a number outside it
    #[arg(long)]
    clamp: bool,
    /// How to read the files.
    #[command(flatten)]
    pub rows: RowArgs,
}

enum Form {
    Published(Box<Model>),
    /// With what a regression's output is multiplied by, and what is then added.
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
        ensure!(
            model.summary.live,
            "model {name:?} has no weights yet; its publisher sends them once all contributors approve"
        );
        let grant = model.summary.grants.iter().find(|grant| grant.owner == client.fingerprint()).copied();
        let grant = grant.with_context(|| format!("you have no grant for model {name:?}; ask its publisher"))?;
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
            classes,
            picture: Picture::default(),
        };
        Ok(Self { client, interface, grant: model.grant, form: Form::Kept(model.into(), units) })
    }

    /// Reads and checks every row before any of the quota is spent.
    fn open(&self, files: &[PathBuf], args: &QueryArgs, ui: Ui) -> Result<(Rows<'_>, usize)> {
        let columns = match (&self.interface.schema, &self.interface.shape.input) {
            (Some(schema), _) => Columns::Schema(schema),
            (None, Input::Values { ranges, .. }) => Columns::Ranges(ranges),
            (None, Input::Cells { .. }) => bail!("the model's offer has no schema; ask its publisher"),
        };
        let (rows, mut total) = (Rows::open(files, columns, self.interface.picture, &args.rows, ui)?, 0);
        let warnings = rows.each(args.clamp, &mut |_, _| {
            total += 1;
            Ok(())
        })?;
        warnings.iter().for_each(|warning| ui.warn(warning));
        if let Err(spent) = self.grant.require(total) {
            let remedy = if let Form::Kept(..) = self.form {
                "its job fixed that quota for good"
            } else {
                "its publisher can raise it"
            };
            bail!("{spent}; {remedy}");
        }
        Ok((rows, total))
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
        ui: Ui,
        visit: &mut dyn FnMut(Option<&str>, Reply) -> Result<()>,
    ) -> Result<()> {
        let (shape, mut meter) = (&self.interface.shape, Meter::new(ui));
        let (mut ids, mut words, mut done, mut traffic) = (Vec::new(), backprop::fixed::Words::default(), 0, 0);
        meter.set("Asking", 0, total as u64);
        rows.each(true, &mut |id, row| {
            ids.push(id.map(String::from));
            words.extend(row.iter().enumerate().map(|(input, &value)| shape.input.word_at(input, value)));
            if ids.len() == shape.batch() || done + ids.len() == total {
                let (replies, bytes) = self.ask(&std::mem::take(&mut words))?;
                (done, traffic) = (done + ids.len(), traffic + bytes);
                ids.drain(..).zip(replies).try_for_each(|(id, reply)| visit(id.as_deref(), reply))?;
                meter.set("Asking", done as u64, total as u64);
            }
            Ok(())
        })?;
        ensure!(done == total && ids.is_empty(), "the file changed while it was being read");
        let traffic = if traffic > 0 { format!(" in {} of traffic", DecimalBytes(traffic)) } else { String::new() };
        let is_unlimited = self.grant.quota >= u32::MAX as usize;
        let left =
            if is_unlimited { String::new() } else { format!("; {} more are allowed", self.grant.left() - total) };
        meter.note(format_args!("Asked about {}{traffic}{left}.", count(total as u64, "row")));
        Ok(())
    }

    /// Writes a prediction for each row or image. If a query breaks off, the answers before it are still written.
    pub fn predict(&self, files: &[PathBuf], args: &QueryArgs, ui: Ui, out: &mut dyn Write) -> Result<()> {
        let (rows, total) = self.open(files, args, ui)?;
        let (classes, is_scored) = (&self.interface.classes, self.interface.shape.answer == Answer::Probabilities);
        let (mut out, mut sheet) = (Some(out), None);
        let asked = self.each(&rows, total, ui, &mut |id, reply| {
            if let Some(out) = out.take() {
                sheet = Some(Sheet::new(
                    classes.iter().map(String::as_str).collect(),
                    is_scored,
                    rows.id_name(),
                    ui.json,
                    out,
                )?);
            }
            Ok(sheet.iter_mut().try_for_each(|sheet| sheet.add(id, &reply.clone().into()))?)
        });
        sheet.map(Sheet::finish).transpose()?;
        asked
    }

    /// Scores two images, or the two rows of a table, and says which ranks higher. A classifier's score is the
    /// probability of `class`, by default its last.
    pub fn rank(&self, files: &[PathBuf], class: Option<&str>, args: &QueryArgs, ui: Ui) -> Result<()> {
        let Interface { classes, shape, .. } = &self.interface;
        ensure!(
            classes.is_empty() || shape.answer == Answer::Probabilities,
            "this model tells only the class, so it cannot rank; use `blindprop query`"
        );
        let unknown = |class| format!("the model has no class {class:?}; its classes are {classes:?}");
        let class = class
            .map(|class| classes.iter().position(|own| own == class).with_context(|| unknown(class)))
            .transpose()?;
        ensure!(class.is_some() || classes.len() <= 2, "say with --class which of {classes:?} to rank by");
        let (class, (rows, total)) = (class.unwrap_or(1), self.open(files, args, ui)?);
        ensure!(total == 2, "ranking takes two images, or a table of two rows, not {total}");

        let mut scores: Vec<(String, f64)> = Vec::new();
        self.each(&rows, total, ui, &mut |id, reply| {
            let score = match reply {
                Reply::Number(number) => number,
                Reply::Class { probabilities, .. } => probabilities[class],
            };
            scores.push((id.map_or_else(|| format!("row {}", scores.len() + 1), String::from), score));
            Ok(())
        })?;
        let by = classes.get(class).map_or("prediction".into(), |class| format!("probability of {class:?}"));
        let higher = (scores[0].1 != scores[1].1).then(|| &scores[usize::from(scores[1].1 > scores[0].1)].0);
        let verdict =
            higher.map_or(format!("Both have the same {by}."), |name| format!("{name} ranks higher, by its {by}."));
        let lines: Vec<String> = scores.iter().map(|(name, score)| format!("  {score:.7}  {name}")).collect();
        let listed: Vec<_> = scores.iter().map(|(name, score)| json!({ "id": name, "score": score })).collect();
        ui.result(
            &json!({ "higher": higher, "class": classes.get(class), "scores": listed }),
            format_args!("{verdict}\n{}", lines.join("\n")),
        )
    }
}
