//! Finds where in a statement the name is that an error is about.
//!
//! Core and DataFusion know nothing of the text, but their messages quote the name at fault.

use datafusion::sql::sqlparser::tokenizer::{Location, Token, TokenWithSpan};

use crate::error::{Failure, SUGGESTION};

/// A statement's words and texts. A dotted name is there whole, and also from each part on.
pub(crate) struct Places(Vec<(String, Location)>);

/// Of the rows of a long `INSERT`, none is a name.
const MOST_PLACES: usize = 10_000;

impl Places {
    pub(super) fn of(tokens: &[TokenWithSpan]) -> Self {
        let mut places = Vec::new();
        for (index, token) in tokens.iter().enumerate() {
            let mut name = match &token.token {
                _ if places.len() >= MOST_PLACES => break,
                Token::Word(word) => word.value.clone(),
                Token::SingleQuotedString(text) => text.clone(),
                _ => continue,
            };
            places.push((name.clone(), token.span.start));
            for pair in tokens[index + 1..].chunks_exact(2) {
                let (Token::Period, Token::Word(part)) = (&pair[0].token, &pair[1].token) else {
                    break;
                };
                name = format!("{name}.{}", part.value);
                places.push((name.clone(), token.span.start));
            }
        }
        Self(places)
    }

    pub(crate) fn locate(&self, failure: Failure) -> Failure {
        let message = failure.0.to_string();
        let message = message.split(SUGGESTION).next().unwrap_or_default();
        let message = message.lines().next().unwrap_or_default();
        match subjects(message).into_iter().find_map(|name| self.find(name)) {
            Some(place) => failure.at(place),
            None => failure,
        }
    }

    fn find(&self, name: &str) -> Option<Location> {
        let exact = self.0.iter().find(|(known, _)| known == name);
        let alike = || self.0.iter().find(|(known, _)| known.eq_ignore_ascii_case(name));
        exact.or_else(alike).map(|(_, place)| *place)
    }
}

/// The names in a message, the likeliest culprit first: messages go from the whole to the part.
fn subjects(message: &str) -> Vec<&str> {
    let last = message.rsplit(' ').next().filter(|word| word.contains('.'));
    let mut names = Vec::from_iter(last);
    let mut rest = message;
    while let Some(start) = rest.find(['`', '\'']) {
        let (quote, after) = rest[start..].split_at(1);
        let is_apostrophe = rest[..start].ends_with(char::is_alphanumeric);
        match after.split_once(quote).filter(|_| !is_apostrophe) {
            Some((name, more)) => (_, rest) = (names.push(name), more),
            None => rest = after,
        }
    }
    for verdict in [" does not exist", " already exists"] {
        let name = message.split_once(verdict).and_then(|(before, _)| before.rsplit(' ').next());
        names.extend(name.into_iter().flat_map(|name| name.rsplit('.').take(1).chain([name])));
    }
    names.reverse();
    names
}
