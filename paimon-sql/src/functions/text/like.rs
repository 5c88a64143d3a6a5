//! `LIKE` and `SIMILAR TO`, in which a backslash is ordinary unless `ESCAPE` names it.

use datafusion::arrow::array::ArrayRef;
use datafusion::error::Result;

use super::java_regex::Patterns;
use super::rows::Kind::Text;
use super::rows::{Row, failure, gives_boolean, kinds, tested, texts, texts_or};
use crate::functions::scalar::Call;
use crate::functions::{Body, Declaration};

pub(super) const FUNCTIONS: &[Declaration] = &[
    Declaration {
        names: &["like"],
        usage: "text [NOT] LIKE pattern [ESCAPE character]",
        about: "Whether the whole text fits: `%` stands for any text, and `_` for one character.",
        body: Body::Syntax,
    },
    Declaration {
        names: &["ilike"],
        usage: "text [NOT] ILIKE pattern",
        about: "`LIKE` in either case. As in Spark, a backslash escapes.",
        body: Body::Syntax,
    },
    Declaration {
        names: &["similar to"],
        usage: "text [NOT] SIMILAR TO pattern [ESCAPE character]",
        about: "`LIKE` with the alternatives, repeats and classes of a regular expression.",
        body: Body::Syntax,
    },
    Declaration {
        names: &["_like"],
        usage: "text LIKE pattern",
        about: "`LIKE` for the patterns that DataFusion would read otherwise.",
        body: Body::scalar(
            |given| kinds(given, &[Text; 3], 2),
            gives_boolean,
            |call| matches(call, like_as_regex),
        ),
    },
    Declaration {
        names: &["_similar"],
        usage: "text SIMILAR TO pattern",
        about: "What `SIMILAR TO` is planned as.",
        body: Body::scalar(
            |given| kinds(given, &[Text; 3], 2),
            gives_boolean,
            |call| matches(call, similar_as_regex),
        ),
    },
];

const ANY_TEXT: &str = "(?s:.*)";

/// The classes that `SIMILAR TO` names, and what they hold.
const CLASSES: [(&str, &str); 7] = [
    ("[:ALPHA:]", r"\p{Alpha}"),
    ("[:UPPER:]", r"\p{Upper}"),
    ("[:LOWER:]", r"\p{Lower}"),
    ("[:DIGIT:]", r"\d"),
    ("[:SPACE:]", " "),
    ("[:WHITESPACE:]", r"\s"),
    ("[:ALNUM:]", r"\p{Alnum}"),
];

enum Piece {
    AnyText,
    AnyCharacter,
    Plain(char),
}

fn pieces(pattern: &str, escape: Option<char>) -> Option<Vec<Piece>> {
    let (mut pieces, mut rest) = (Vec::new(), pattern.chars());
    while let Some(c) = rest.next() {
        pieces.push(match c {
            _ if Some(c) == escape => {
                Piece::Plain(rest.next().filter(|next| ['%', '_', c].contains(next))?)
            }
            '%' => Piece::AnyText,
            '_' => Piece::AnyCharacter,
            _ => Piece::Plain(c),
        });
    }
    Some(pieces)
}

/// The pattern with backslashes for escapes, if DataFusion's `LIKE` then has Flink's meaning.
/// Its `_` would match a line break.
pub(crate) fn with_backslashes(pattern: &str, escape: Option<char>) -> Option<String> {
    let mut written = String::new();
    for piece in pieces(pattern, escape)? {
        match piece {
            Piece::AnyText => written.push('%'),
            Piece::AnyCharacter => return None,
            Piece::Plain(c @ ('%' | '_' | '\\')) => written.extend(['\\', c]),
            Piece::Plain(c) => written.push(c),
        }
    }
    Some(written)
}

fn push_plain(regex: &mut String, c: char) {
    regex.extend(c.is_ascii_punctuation().then_some('\\'));
    regex.push(c);
}

fn like_as_regex(pattern: &str, escape: Option<char>) -> Option<String> {
    let mut regex = String::new();
    for piece in pieces(pattern, escape)? {
        match piece {
            Piece::AnyText => regex.push_str(ANY_TEXT),
            Piece::AnyCharacter => regex.push('.'),
            Piece::Plain(c) => push_plain(&mut regex, c),
        }
    }
    Some(regex)
}

fn similar_as_regex(pattern: &str, escape: Option<char>) -> Option<String> {
    let (mut regex, mut rest, mut is_in_class) = (String::new(), pattern.chars(), false);
    loop {
        let named = CLASSES.iter().find_map(|(name, class)| {
            let (start, after) = rest.as_str().split_at_checked(name.len())?;
            (is_in_class && start.eq_ignore_ascii_case(name)).then_some((class, after))
        });
        if let Some((class, after)) = named {
            regex.push_str(class);
            rest = after.chars();
            continue;
        }
        let Some(c) = rest.next() else { return Some(regex) };
        match c {
            _ if Some(c) == escape => {
                let is_special = |next: &char| *next == c || "[]()|^-+*_%?{}".contains(*next);
                push_plain(&mut regex, rest.next().filter(is_special)?);
            }
            '%' if !is_in_class => regex.push_str(ANY_TEXT),
            '_' if !is_in_class => regex.push('.'),
            '\\' | '$' => push_plain(&mut regex, c),
            _ => {
                is_in_class = c == '[' || is_in_class && c != ']';
                regex.push(c);
            }
        }
    }
}

fn escape_character(escape: &str) -> Row<char> {
    escape.parse().map_err(|_| failure(format!("ESCAPE takes one character, not '{escape}'")))
}

fn matches(call: &Call, as_regex: fn(&str, Option<char>) -> Option<String>) -> Result<ArrayRef> {
    let (texts, patterns, escapes) = (texts(call, 0)?, texts(call, 1)?, texts_or(call, 2, "")?);
    let (mut compiled, mut last, mut regex) = (Patterns::default(), None, String::new());
    tested(call, |row| {
        let (text, pattern, escape) = (texts.get(row)?, patterns.get(row)?, escapes.get(row)?);
        if last.replace((pattern, escape)) != Some((pattern, escape)) {
            let mark = (call.arguments.len() > 2).then(|| escape_character(escape)).transpose()?;
            let body = as_regex(pattern, mark).ok_or_else(|| {
                failure(format!("in the pattern '{pattern}', '{escape}' escapes nothing special"))
            })?;
            regex = format!(r"\A(?:{body})\z");
        }
        compiled.get(&regex)?.is_match(text)
    })
}
