//! Prints Blindprop beside its peers, as Markdown. Every figure is CPU time, summed over threads.

#[cfg(feature = "peers")]
mod kernels;
mod measure;
#[cfg(feature = "peers")]
mod rivals;
mod step;
mod training;

use clap::{Parser, Subcommand};

#[derive(Parser)]
#[command(about)]
struct Arguments {
    /// One table only.
    #[command(subcommand)]
    table: Option<Table>,
}

#[derive(Subcommand)]
enum Table {
    /// The kernels on each back end that the CPU has, beside mcl and blst.
    #[cfg(feature = "peers")]
    Kernels,
    /// Where the BGN time of a training step and of an upload goes.
    Step,
    /// A training step, beside SPU's CHEETAH if SPU_PYTHON names an interpreter that has it.
    Training {
        /// One network only, such as 30-8-1.
        network: Option<String>,
    },
    /// Whole jobs from tiny to wide, on loopback and over a slow link, beside their estimates.
    Jobs,
    /// A job with noise over a slow link against loopback, and its round trips a step.
    Link,
    /// The trust agent of a job that the parent process runs.
    #[command(hide = true)]
    TrustAgent,
    /// Our time for one row of the kernels' table, on the back end that the environment chooses.
    #[cfg(feature = "peers")]
    #[command(hide = true)]
    KernelRow { row: usize },
}

fn main() {
    match Arguments::parse().table {
        #[cfg(feature = "peers")]
        Some(Table::Kernels) => kernels::print(),
        Some(Table::Step) => step::print(),
        #[cfg(feature = "peers")]
        Some(Table::KernelRow { row }) => kernels::print_ours(row),
        Some(Table::Training { network }) => training::print(network.as_deref()),
        Some(Table::Jobs) => training::print_estimates(),
        Some(Table::Link) => training::print_slow_link(),
        Some(Table::TrustAgent) => training::serve_as_trust_agent(),
        None => {
            #[cfg(feature = "peers")]
            kernels::print();
            step::print();
            training::print(None);
            training::print_estimates();
            training::print_slow_link();
        }
    }
}
