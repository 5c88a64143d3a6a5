//! Reads Java's syntax of patterns. A fault completes the sentence "the pattern ...".

use super::classes::LINE_BREAKS;
use super::tree::{Anchor, Node};

pub(super) type Parsed<T> = Result<T, String>;

const DEEPEST: usize = 50;

#[derive(Clone, Copy, Default)]
pub(super) struct Flags {
    pub ignores_case: bool,
    pub unicode_case: bool,
    dot_matches_all: bool,
    has_lines: bool,
    has_comments: bool,
}

pub(super) struct Reader<'a> {
    pub rest: &'a str,
    pub flags: Flags,
    /// The name of each group so far, which may be empty.
    groups: Vec<&'a str>,
    depth: usize,
}

/// The tree, and the number of its groups.
pub(super) fn parse(source: &str) -> Parsed<(Node, usize)> {
    let source = without_quotations(source);
    let mut reader = Reader { rest: &source, flags: Flags::default(), groups: vec![], depth: 0 };
    let tree = reader.alternatives()?;
    match reader.rest {
        "" => Ok((tree, reader.groups.len())),
        _ => Err("has a `)` that closes nothing".into()),
    }
}

pub(super) fn unsupported<T>(feature: &str) -> Parsed<T> {
    Err(format!("has `{feature}`, which is not supported"))
}

/// Escapes each character between `\Q` and `\E`.
fn without_quotations(mut source: &str) -> String {
    let mut plain = String::new();
    loop {
        if let Some(quoted) = source.strip_prefix(r"\Q") {
            let (quoted, rest) = quoted.split_once(r"\E").unwrap_or((quoted, ""));
            plain.extend(quoted.chars().map(super::tree::escaped));
            source = rest;
            continue;
        }
        let mut rest = source.chars();
        let Some(c) = rest.next() else { return plain };
        plain.push(c);
        if c == '\\' {
            plain.extend(rest.next());
        }
        source = rest.as_str();
    }
}

impl<'a> Reader<'a> {
    pub(super) fn eat(&mut self, start: &str) -> bool {
        self.rest.strip_prefix(start).map(|rest| self.rest = rest).is_some()
    }

    pub(super) fn next(&mut self) -> Parsed<char> {
        let c = self.rest.chars().next().ok_or("ends too soon")?;
        self.rest = &self.rest[c.len_utf8()..];
        Ok(c)
    }

    pub(super) fn until(&mut self, end: char) -> Parsed<&'a str> {
        let (found, rest) = self.rest.split_once(end).ok_or_else(|| format!("lacks a `{end}`"))?;
        self.rest = rest;
        Ok(found)
    }

    pub(super) fn nested<T>(&mut self, read: impl FnOnce(&mut Self) -> Parsed<T>) -> Parsed<T> {
        if self.depth == DEEPEST {
            return Err("is nested too deeply".into());
        }
        self.depth += 1;
        let found = read(self);
        self.depth -= 1;
        found
    }

    pub(super) fn skip_comments(&mut self) {
        while self.flags.has_comments {
            self.rest = self.rest.trim_start_matches([' ', '\t', '\n', '\x0b', '\x0c', '\r']);
            if !self.eat("#") {
                return;
            }
            self.rest = self.rest.trim_start_matches(|c| !super::tree::is_line_break(c));
        }
    }

    fn alternatives(&mut self) -> Parsed<Node> {
        let mut choices = vec![self.sequence()?];
        while self.eat("|") {
            choices.push(self.sequence()?);
        }
        Ok(if choices.len() == 1 { choices.remove(0) } else { Node::Either(choices) })
    }

    fn sequence(&mut self) -> Parsed<Node> {
        let mut parts = Vec::new();
        loop {
            self.skip_comments();
            if self.rest.is_empty() || self.rest.starts_with(['|', ')']) {
                return Ok(Node::Sequence(parts));
            }
            let atom = self.atom()?;
            self.skip_comments();
            parts.push(self.repeated(atom)?);
        }
    }

    fn repeated(&mut self, body: Node) -> Parsed<Node> {
        if !self.rest.starts_with(['?', '*', '+', '{']) {
            return Ok(body);
        }
        let (least, most) = match self.next()? {
            '?' => (0, Some(1)),
            '*' => (0, None),
            '+' => (1, None),
            _ => {
                let range = self.until('}')?;
                bounds(range).ok_or_else(|| format!("has `{{{range}}}`, which is no count"))?
            }
        };
        let is_greedy = !self.eat("?");
        let repeat = Node::Repeat { body: Box::new(body), least, most, is_greedy };
        Ok(if is_greedy && self.eat("+") { Node::Atomic(Box::new(repeat)) } else { repeat })
    }

    fn atom(&mut self) -> Parsed<Node> {
        let Flags { has_lines, dot_matches_all, .. } = self.flags;
        Ok(match self.next()? {
            '(' => self.nested(Self::group)?,
            '[' => {
                let class = self.class()?;
                self.folded(class)
            }
            '\\' => self.escape()?,
            '.' if dot_matches_all => Node::Class("(?s:.)".into()),
            '.' => Node::Class(format!("[^{LINE_BREAKS}]")),
            '^' => Node::Anchor(if has_lines { Anchor::LineStart } else { Anchor::Start }),
            '$' => Node::Anchor(if has_lines { Anchor::LineEnd } else { Anchor::LastLineEnd }),
            c @ ('?' | '*' | '+' | '{') => return Err(format!("has a `{c}` that repeats nothing")),
            c => self.character(c),
        })
    }

    fn group(&mut self) -> Parsed<Node> {
        let outer = self.flags;
        let body = |reader: &mut Self| -> Parsed<Box<Node>> {
            let body = reader.alternatives()?;
            reader.flags = outer;
            if reader.eat(")") { Ok(Box::new(body)) } else { Err("lacks a `)`".into()) }
        };
        for (start, is_behind, is_wanted) in
            [("?=", false, true), ("?!", false, false), ("?<=", true, true), ("?<!", true, false)]
        {
            if self.eat(start) {
                return Ok(Node::Look { body: body(self)?, is_behind, is_wanted });
            }
        }
        if self.eat("?>") {
            return Ok(Node::Atomic(body(self)?));
        }
        let name = if self.eat("?<") { self.until('>')? } else { "" };
        if !name.is_empty() || !self.eat("?") {
            self.groups.push(name);
            return Ok(Node::Group(body(self)?));
        }
        let mut is_on = true;
        loop {
            match self.next()? {
                ':' => return Ok(*body(self)?),
                // The flags hold until the group around this one ends.
                ')' => return Ok(Node::Sequence(Vec::new())),
                '-' => is_on = false,
                'i' => self.flags.ignores_case = is_on,
                'u' => self.flags.unicode_case = is_on,
                's' => self.flags.dot_matches_all = is_on,
                'm' => self.flags.has_lines = is_on,
                'x' => self.flags.has_comments = is_on,
                flag => return unsupported(&format!("(?{flag}")),
            }
        }
    }

    fn escape(&mut self) -> Parsed<Node> {
        if self.rest.starts_with("b{g") {
            return unsupported(r"\b{g}");
        }
        let start = self.rest;
        Ok(match self.next()? {
            'A' => Node::Anchor(Anchor::Start),
            'z' => Node::Anchor(Anchor::End),
            'Z' => Node::Anchor(Anchor::LastLineEnd),
            c @ ('b' | 'B') => Node::Anchor(Anchor::Boundary(c == 'b')),
            'R' => Node::Either(vec![
                Node::Sequence(vec![Node::Character('\r'), Node::Character('\n')]),
                Node::Class(format!(r"[{LINE_BREAKS}\x0b\x0c]")),
            ]),
            'k' if self.eat("<") => {
                let name = self.until('>')?;
                let index = self.groups.iter().position(|known| *known == name);
                self.reference(index.ok_or_else(|| format!("has no group `{name}`"))? + 1)?
            }
            first @ '1'..='9' => {
                // A further digit counts for as long as there is such a group.
                let mut group = usize::from(first as u8 - b'0');
                while let Some(digit @ b'0'..=b'9') = self.rest.bytes().next()
                    && group * 10 + usize::from(digit - b'0') <= self.groups.len()
                {
                    group = group * 10 + usize::from(digit - b'0');
                    self.next()?;
                }
                self.reference(group)?
            }
            _ => {
                self.rest = start;
                match self.named_class()? {
                    Some(class) => Node::Class(class),
                    None => {
                        let c = self.escaped_character()?;
                        self.character(c)
                    }
                }
            }
        })
    }

    fn reference(&self, group: usize) -> Parsed<Node> {
        let Flags { ignores_case, unicode_case, .. } = self.flags;
        if ignores_case && unicode_case {
            return unsupported(&format!(r"\{group}` under `(?iu)"));
        }
        Ok(Node::Reference { group, ignores_case })
    }
}

/// Reads `2`, `2,` or `2,5`.
fn bounds(range: &str) -> Option<(usize, Option<usize>)> {
    let (least, most) = range.split_once(',').unwrap_or((range, range));
    let least = least.parse().ok()?;
    match most {
        "" => Some((least, None)),
        _ => Some((least, Some(most.parse().ok().filter(|most| *most >= least)?))),
    }
}
