//! How large a statement may be. `docs/guarantees.md` lists these.

use datafusion::sql::sqlparser::keywords::Keyword;
use datafusion::sql::sqlparser::tokenizer::{Location, Token, TokenWithSpan};

use crate::error::{Failure, Result};

const STATEMENT_BYTES: usize = 16 << 20;
/// Each operator of `a + b + ...` adds a level to a tree that is walked by recursion.
const CHAINED_OPERATORS: usize = 1_000;
/// The same for a plan, whose levels take more stack and more time.
const CHAINED_QUERIES: usize = 500;

/// The text before the first statement that is too long, and the error for that one.
///
/// Tokens take dozens of times the memory of their text, so this comes before them.
pub(super) fn within_size(text: &str) -> (&str, Option<Failure>) {
    let (bytes, mut start, mut at) = (text.as_bytes(), 0, 0);
    while text.len() > STATEMENT_BYTES && at < bytes.len() {
        let past = |opening: usize, closing: &str| {
            let inside = at + opening;
            text[inside..].find(closing).map_or(text.len(), |end| inside + end + closing.len())
        };
        let next = match bytes[at..] {
            [b'\'' | b'"' | b'`', ..] => past(1, &text[at..=at]),
            [b'-', b'-', ..] => past(2, "\n"),
            [b'/', b'*', ..] => past(2, "*/"),
            _ => at + 1,
        };
        if next - start > STATEMENT_BYTES {
            let first = text.len() - text[start..].trim_start().len();
            let (line, limit) = (text[..first].matches('\n').count() + 1, STATEMENT_BYTES >> 20);
            let refusal = format!("the statement on line {line} exceeds the limit of {limit} MiB");
            return (&text[..start], Some(Failure::invalid(refusal)));
        }
        (start, at) = (if bytes[at] == b';' { next } else { start }, next);
    }
    (text, None)
}

/// What is chained so far inside one pair of brackets.
#[derive(Default, Clone, Copy)]
struct Chains {
    operators: usize,
    queries: usize,
}

pub(super) fn check_depth(tokens: &[TokenWithSpan]) -> Result<()> {
    let (mut outer, mut chains) = (Vec::new(), Chains::default());
    let mut item_start = 0;
    for TokenWithSpan { token, span } in tokens {
        match token {
            Token::LParen | Token::LBracket => {
                chains.operators += usize::from(*token == Token::LBracket);
                outer.push((chains, std::mem::replace(&mut item_start, chains.operators)));
            }
            Token::RParen | Token::RBracket => {
                (chains, item_start) = outer.pop().unwrap_or_default()
            }
            Token::Comma => chains.operators = item_start,
            Token::Word(word) => match word.keyword {
                Keyword::UNION
                | Keyword::INTERSECT
                | Keyword::EXCEPT
                | Keyword::JOIN
                | Keyword::EXPLAIN => {
                    chains = Chains { operators: item_start, queries: chains.queries + 1 };
                }
                Keyword::WHEN => chains.operators = item_start,
                Keyword::AND
                | Keyword::OR
                | Keyword::IS
                | Keyword::IN
                | Keyword::LIKE
                | Keyword::ILIKE
                | Keyword::AT
                | Keyword::ARRAY => {
                    chains.operators += 1;
                }
                _ => {}
            },
            Token::Whitespace(_)
            | Token::Number(..)
            | Token::SingleQuotedString(_)
            | Token::Period => {}
            _ => chains.operators += 1,
        }
        refuse_past(
            chains.operators,
            CHAINED_OPERATORS,
            "operators; use IN or a table",
            span.start,
        )?;
        refuse_past(chains.queries, CHAINED_QUERIES, "joins and set operations", span.start)?;
    }
    Ok(())
}

fn refuse_past(count: usize, limit: usize, what: &str, place: Location) -> Result<()> {
    match count <= limit {
        true => Ok(()),
        false => {
            Err(Failure::invalid(format!("a chain exceeds the limit of {limit} {what}")).at(place))
        }
    }
}
