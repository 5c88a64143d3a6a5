//! Reads Java's characters and classes, and spells the classes for the `regex` crate.

use super::parse::{Parsed, Reader, unsupported};
use super::tree::{Node, escaped};

pub(super) const LINE_BREAKS: &str = r"\n\r\x{85}\x{2028}\x{2029}";

/// These hold only ASCII, in Java as in the brackets of the `regex` crate.
const POSIX: [&str; 13] = [
    "Lower", "Upper", "ASCII", "Alpha", "Digit", "Alnum", "Punct", "Graph", "Print", "Blank",
    "Cntrl", "XDigit", "Space",
];

impl Reader<'_> {
    pub(super) fn character(&self, c: char) -> Node {
        match self.flags.ignores_case && c.is_alphabetic() {
            true => self.folded(format!("[{}]", self.range(c, c))),
            false => Node::Character(c),
        }
    }

    pub(super) fn folded(&self, class: String) -> Node {
        let is_folded = self.flags.ignores_case && self.flags.unicode_case;
        Node::Class(if is_folded { format!("(?i:{class})") } else { class })
    }

    /// Without `(?u)`, only ASCII letters have another case.
    fn range(&self, first: char, last: char) -> String {
        let mut range = format!("{}-{}", escaped(first), escaped(last));
        if self.flags.ignores_case {
            let letters = (first..=last.min('z')).filter(char::is_ascii_alphabetic);
            range.extend(letters.map(|letter| char::from(letter as u8 ^ 0x20)));
        }
        range
    }

    /// What follows a `[`.
    pub(super) fn class(&mut self) -> Parsed<String> {
        let mut class = String::from(if self.eat("^") { "[^" } else { "[" });
        let start = class.len();
        loop {
            self.skip_comments();
            if self.rest.is_empty() {
                return Err("lacks a `]`".into());
            } else if class.len() > start && self.eat("]") {
                return Ok(class + "]");
            } else if self.eat("&&") {
                if class.len() == start || self.rest.starts_with([']', '&']) {
                    return unsupported("&&` beside `[` or `]");
                }
                class += "&&";
            } else if self.eat("[") {
                class += &self.nested(Self::class)?;
            } else {
                class += &self.member()?;
            }
        }
    }

    fn member(&mut self) -> Parsed<String> {
        let first = match self.next()? {
            '\\' => match self.named_class()? {
                Some(class) => return Ok(class),
                None => self.escaped_character()?,
            },
            c => c,
        };
        if self.rest.starts_with("-]") || self.rest.starts_with("-[") || !self.eat("-") {
            return Ok(self.range(first, first));
        }
        let last = if self.eat(r"\") { self.escaped_character()? } else { self.next()? };
        match first <= last {
            true => Ok(self.range(first, last)),
            false => Err(format!("has the range `{first}-{last}`, which runs backwards")),
        }
    }

    /// What follows a backslash, if it stands for a class.
    pub(super) fn named_class(&mut self) -> Parsed<Option<String>> {
        if !self.rest.starts_with(|c| "dDsSwWhHvVpP".contains(c)) {
            return Ok(None);
        }
        let letter = self.next()?;
        let members = match letter.to_ascii_lowercase() {
            'd' => "0-9".into(),
            's' => "[:space:]".into(),
            'w' => "[:word:]".into(),
            'h' => r"\t\x{180e}\p{Zs}".into(),
            'v' => format!(r"{LINE_BREAKS}\x0b\x0c"),
            _ => {
                let name =
                    if self.eat("{") { self.until('}')?.into() } else { self.next()?.to_string() };
                self.property(&name).map_or_else(|| unsupported(&format!(r"\p{{{name}}}")), Ok)?
            }
        };
        Ok(Some(format!("[{}{members}]", if letter.is_ascii_uppercase() { "^" } else { "" })))
    }

    fn property(&self, name: &str) -> Option<String> {
        let name = match name {
            "Lower" | "Upper" if self.flags.ignores_case => "Alpha",
            "Lu" | "Ll" | "Lt" if self.flags.ignores_case => "LC",
            _ => name,
        };
        if POSIX.contains(&name) {
            return Some(format!("[:{}:]", name.to_ascii_lowercase()));
        }
        let spellings = match name.split_once('=') {
            Some(("sc" | "script", script)) => vec![format!("sc={script}")],
            Some(("gc" | "general_category", category)) => vec![format!("gc={category}")],
            Some(_) => vec![],
            None => match name.strip_prefix("Is") {
                Some(own @ ("Alphabetic" | "Ideographic" | "White_Space")) => vec![own.into()],
                Some(own) => vec![format!("sc={own}"), format!("gc={own}")],
                None => Vec::from_iter((name.len() <= 2).then(|| format!("gc={name}"))),
            },
        };
        let mut classes = spellings.into_iter().map(|spelling| format!(r"\p{{{spelling}}}"));
        classes.find(|class| regex::Regex::new(class).is_ok())
    }

    /// What follows a backslash that stands for one character.
    pub(super) fn escaped_character(&mut self) -> Parsed<char> {
        let code = match self.next()? {
            't' => 0x09,
            'n' => 0x0a,
            'f' => 0x0c,
            'r' => 0x0d,
            'a' => 0x07,
            'e' => 0x1b,
            'c' => u32::from(self.next()?) ^ 0x40,
            '0' => {
                let most = if self.rest.starts_with(['0', '1', '2', '3']) { 3 } else { 2 };
                let digits = self.rest.chars().take(most).take_while(|c| c.is_digit(8)).count();
                self.code(digits, 8)?
            }
            'x' if self.eat("{") => {
                let code = self.code(self.rest.find('}').unwrap_or(0), 16)?;
                self.next()?;
                code
            }
            'x' => self.code(2, 16)?,
            'u' => match self.code(4, 16)? {
                high @ 0xd800..0xdc00 if self.eat(r"\u") => {
                    0x10000 + ((high & 0x3ff) << 10) + (self.code(4, 16)? & 0x3ff)
                }
                code => code,
            },
            c if c.is_ascii_alphanumeric() => return unsupported(&format!(r"\{c}")),
            c => c.into(),
        };
        char::from_u32(code).ok_or_else(|| format!("has U+{code:X}, which is no character"))
    }

    fn code(&mut self, digits: usize, radix: u32) -> Parsed<u32> {
        let fault = "has an escape that lacks its digits";
        let (digits, rest) = self.rest.split_at_checked(digits).ok_or(fault)?;
        self.rest = rest;
        u32::from_str_radix(digits, radix).map_err(|_| fault.into())
    }
}
