//! What Debezium sends in place of a value that the database did not tell it.

/// The forms of `__debezium_unavailable_value` for text, and for bytes in each of their encodings.
const UNCHANGED_TEXT: [&str; 3] = [
    r#""__debezium_unavailable_value""#,
    r#""X19kZWJleml1bV91bmF2YWlsYWJsZV92YWx1ZQ==""#,
    r#""5f5f646562657a69756d5f756e617661696c61626c655f76616c7565""#,
];

/// Its forms for arrays of text, bytes, UUIDs, and integers or dates, and for `hstore` as a map and
/// as text.
const UNCHANGED_NESTED: [&str; 6] = [
    r#"["__debezium_unavailable_value"]"#,
    r#"["X19kZWJleml1bV91bmF2YWlsYWJsZV92YWx1ZQ=="]"#,
    r#"["b68a35a7-17ad-35b3-af2a-ae46edb4545a"]"#,
    "[95,95,100,101,98,101,122,105,117,109,95,117,110,97,118,97,105,108,97,98,108,101,95,118,97,108,117,101]",
    r#"{"__debezium_unavailable_value":"__debezium_unavailable_value"}"#,
    r#""{\"__debezium_unavailable_value\":\"__debezium_unavailable_value\"}""#,
];

/// The zeros of bytes, decimals, arrays, maps, JSON and intervals, and of truth values.
const ZEROS: [&str; 8] = [
    r#""AA==""#,
    r#"{"scale":0,"value":"AA=="}"#,
    "[]",
    "{}",
    r#""{}""#,
    r#""P0Y0M0DT0H0M0S""#,
    "false",
    "null",
];

/// Whether it stands for a large value that an update left alone.
pub(super) fn is_unchanged(json: &str) -> bool {
    match json.as_bytes() {
        short if short.len() < UNCHANGED_TEXT[0].len() => false,
        [b'[' | b'{', ..] | [b'"', b'{', ..] => is_among(json, &UNCHANGED_NESTED),
        _ => UNCHANGED_TEXT.contains(&json),
    }
}

/// Whether a `NOT NULL` column could have this in an old row of which only the key is known.
pub(super) fn is_zero(json: &str) -> bool {
    let text = json.trim_matches('"');
    let time = text.strip_prefix("1970-01-01").unwrap_or(text);
    let is_number_or_time = time.starts_with(['0', 'T', 'Z']);
    time.is_empty()
        || is_number_or_time && time.contains('0') && time.chars().all(|c| "0.:-+TZ".contains(c))
        || text == "1970-01-01Z"
        || is_among(json, &ZEROS)
}

fn is_among(json: &str, forms: &[&str]) -> bool {
    let packed = || json.bytes().filter(|byte| !byte.is_ascii_whitespace());
    forms.iter().any(|form| packed().eq(form.bytes()))
}
