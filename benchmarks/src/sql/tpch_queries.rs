//! The 22 queries: `tpchgen`'s templates, with the specification's validation parameters.

use anyhow::{Context, Result};

const PARAMETERS: [&[&str]; 22] = [
    &["90"],
    &["15", "BRASS", "EUROPE"],
    &["BUILDING", "1995-03-15"],
    &["1993-07-01"],
    &["ASIA", "1994-01-01"],
    &["1994-01-01", "0.06", "24"],
    &["FRANCE", "GERMANY"],
    &["BRAZIL", "AMERICA", "ECONOMY ANODIZED STEEL"],
    &["green"],
    &["1993-10-01"],
    &["GERMANY", "0.0001"],
    &["MAIL", "SHIP", "1994-01-01"],
    &["special", "requests"],
    &["1995-09-01"],
    &["1996-01-01"],
    &["Brand#45", "MEDIUM POLISHED", "49", "14", "23", "45", "19", "3", "36", "9"],
    &["Brand#23", "MED BOX"],
    &["300"],
    &["Brand#12", "Brand#23", "Brand#34", "1", "10", "20"],
    &["forest", "1994-01-01", "CANADA"],
    &["SAUDI ARABIA"],
    &["13", "31", "23", "29", "30", "18", "17"],
];

/// The statements of query 1 to 22.
pub(super) fn statements(number: usize) -> Result<Vec<String>> {
    let template = tpchgen::q_and_a::queries::query(number as i32).context("no such query")?;
    let mut text = template.replace("revenue:s", "revenue0").replace("day (3)", "day");
    // From the last, so that `:10` is not taken for `:1`.
    for (index, value) in PARAMETERS[number - 1].iter().enumerate().rev() {
        text = text.replace(&format!(":{}", index + 1), value);
    }
    let limit = match number {
        2 | 18 | 21 => " limit 100",
        3 => " limit 10",
        10 => " limit 20",
        _ => "",
    };
    let statements = text.split(';').map(str::trim).filter(|statement| !statement.is_empty());
    Ok(statements.map(|statement| format!("{statement}{limit}")).collect())
}
