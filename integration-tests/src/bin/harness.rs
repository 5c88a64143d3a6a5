//! The programs that `cargo xtask` and the tests run.

use std::process::ExitCode;

use clap::Parser;
use integration_tests::{committer, conformance, scale};

#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Command {
    /// Run the cases for each writer and reader, and print the matrix.
    Conformance(conformance::Arguments),
    /// Load many rows and ten upserts, and compare each engine with Java.
    Scale(scale::Arguments),
    #[command(hide = true)]
    Committer(committer::Arguments),
}

fn main() -> ExitCode {
    let outcome = match Command::parse() {
        Command::Conformance(arguments) => conformance::run(&arguments),
        Command::Scale(arguments) => scale::run(&arguments),
        Command::Committer(arguments) => committer::run(&arguments),
    };
    let outcome = outcome.inspect_err(|error| eprintln!("error: {error:#}"));
    outcome.map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}
