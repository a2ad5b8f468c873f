//! The commands and their flags, as `blindprop` defines them.

use std::ffi::OsString;

use blindprop::cli::Cli;
use clap::{Arg, ArgAction, Command, CommandFactory, FromArgMatches};
use pyo3::prelude::*;
use serde_json::{Map, Value, json};

/// As JSON: for the words of each command, what it does and the flags that it takes.
#[pyfunction]
pub fn commands() -> String {
    let (mut root, mut all) = (Cli::command().disable_help_subcommand(true), Map::new());
    root.build();
    root.get_subcommands().for_each(|command| describe(command.get_name().into(), command, &mut all));
    Value::from(all).to_string()
}

fn describe(words: String, command: &Command, all: &mut Map<String, Value>) {
    if command.has_subcommands() {
        return command.get_subcommands().for_each(|own| describe(format!("{words} {}", own.get_name()), own, all));
    }
    let flags: Vec<Value> = command.get_arguments().filter(|argument| !argument.is_positional()).map(flag).collect();
    all.insert(words, json!({ "about": command.get_about().map(ToString::to_string), "flags": flags }));
}

fn flag(argument: &Arg) -> Value {
    let values = argument.get_num_args().unwrap_or_default();
    let defaults = argument.get_default_values().iter().filter(|_| values.takes_values());
    let choices = argument.get_possible_values();
    json!({
        "name": argument.get_long(),
        "help": argument.get_help().map(ToString::to_string).unwrap_or_default(),
        "default": Vec::from_iter(defaults.map(|value| value.to_string_lossy())).join(","),
        "choices": Vec::from_iter(choices.iter().map(|choice| choice.get_name())),
        "is_required": argument.is_required_set(),
        "may_stand_alone": values.min_values() == 0,
        "may_repeat": matches!(argument.get_action(), ArgAction::Append),
        "delimiter": argument.get_value_delimiter(),
    })
}

/// Reads a command line in which a list is a repeated flag, so that an item may hold a comma.
pub fn parse(arguments: Vec<OsString>) -> Result<Cli, clap::Error> {
    Cli::from_arg_matches(&without_delimiters(Cli::command()).try_get_matches_from(arguments)?)
}

fn without_delimiters(command: Command) -> Command {
    command.mut_args(|argument| argument.value_delimiter(None)).mut_subcommands(without_delimiters)
}
