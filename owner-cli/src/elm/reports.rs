//! What the `elm` commands say of agents and credentials.

use std::path::Path;

use anyhow::Result;
use elm::enrolment::Holder;
use elm::{ClassScore, Scores};
use owner::agents::{Issued, StoredAgent, TrainedAgent};
use serde_json::json;
use table::{Column, Kind};

use crate::ui::{Ui, count, grid};

/// Each class's recall, and how often other rows are taken for it.
pub fn class_table(scores: &Scores) -> String {
    let row = |ClassScore { class, rows, found, false_alarms, recall }: &ClassScore| {
        let recall = recall.map_or("-".into(), |recall| format!("{:.1}%", 100.0 * recall));
        [class.clone(), rows.to_string(), found.to_string(), recall, false_alarms.to_string()]
    };
    grid(["class", "rows", "found", "recall", "false alarms"], scores.0.iter().map(row))
}

pub(crate) fn trained(trained: &TrainedAgent, is_balanced: bool, out: &Path, ui: Ui) -> Result<()> {
    let TrainedAgent { bytes, rows, held_out, accuracy, classes, is_in_time_order, uses_pads } = trained;
    let remedy =
        if is_balanced { "give it more rows of that class" } else { "if that class is rare, pass --balance-classes" };
    for ClassScore { class, rows, found, .. } in trained.missed_classes() {
        ui.warn(format_args!(
            "the agent finds only {found} of {} of {class:?}; {remedy}",
            count(*rows as u64, "held-out row")
        ));
    }
    if *uses_pads {
        ui.note(format_args!("Next, make its pads: blindprop elm pads --agent {}", out.display()));
    }
    let measured = accuracy
        .map(|share| format!(" It is right on {:.1}% of {held_out} others.\n{}", 100.0 * share, class_table(classes)));
    ui.result(
        &json!({ "agent": out, "bytes": bytes, "rows": rows, "held_out": held_out, "accuracy": accuracy,
                 "classes": classes, "in_time_order": is_in_time_order }),
        format_args!(
            "Wrote {} ({bytes} bytes), trained on {rows} rows.{}",
            out.display(),
            measured.unwrap_or_default()
        ),
    )
}

pub(crate) fn show(stored: &StoredAgent, ui: Ui) -> Result<()> {
    let (agent, sender, pads) = (stored.agent(), stored.agent().sender(), stored.pads_left()?);
    let (schema, classes) = (sender.columns().schema(), sender.columns().classes());
    let (id, hidden, units, earlier) =
        (agent.mailbox(), agent.hidden(), sender.window().units, agent.generations().count() - 1);
    let inputs: Vec<&str> = schema.inputs().iter().map(|column| &*column.name).collect();
    let (protocol, hiding) = match sender.uses_pads() {
        true => ("padded", format!("Pads hide its rows from the cloud. It has {pads} left.")),
        false => ("reveal-shuffled-values", "The cloud sees every value of its rows, only reordered.".into()),
    };
    let holds = |column: &Column| match column.kind {
        Kind::Number { .. } => "a number".into(),
        Kind::Date { .. } => "a date".into(),
        _ => column.kind.categories().join(", "),
    };
    let list = grid(["input", "holds"], schema.inputs().iter().map(|column| [column.name.clone(), holds(column)]));
    let replaces = (earlier > 0).then(|| format!("\nIt also receives for {}.", count(earlier as u64, "earlier agent")));
    let (label, columns) = (&schema.label().name, count(inputs.len() as u64, "column"));
    ui.result(
        &json!({ "id": id, "label": label, "classes": classes, "inputs": inputs, "hidden": hidden, "units": units,
                 "protocol": protocol, "pads": pads, "replaces": earlier }),
        format_args!(
            "Agent {id:.8} predicts {label} ({}) from {columns}, with {hidden} of the {units} units that the cloud computes.\n\
             {list}\n{hiding}{}",
            classes.join(", "),
            replaces.unwrap_or_default()
        ),
    )
}

pub(crate) fn credentials(all: &[Issued], ui: Ui) -> Result<()> {
    let row = |Issued { id, name, holder, agent, issued_at, revoked }: &Issued| {
        let holder = if *holder == Holder::Device { "device" } else { "collector" };
        let state = if *revoked { "revoked" } else { "works" };
        [format!("{id:.8}"), name.clone(), holder.into(), format!("{agent:.8}"), time(*issued_at), state.into()]
    };
    ui.result(&all, grid(["id", "name", "holder", "agent", "issued", "state"], all.iter().map(row)))
}

pub(super) fn time(seconds: i64) -> String {
    jiff::Timestamp::from_second(seconds).unwrap_or_default().to_string()
}
