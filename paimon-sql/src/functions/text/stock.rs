//! The functions of text that DataFusion has with the right meaning, and those that are refused.

use crate::functions::{Body, Declaration};

pub(super) const FUNCTIONS: &[Declaration] = &[
    Declaration {
        names: &["char_length", "character_length", "length", "len"],
        usage: "CHAR_LENGTH(text)",
        about: "The number of characters.",
        body: Body::Stock("character_length"),
    },
    Declaration {
        names: &["octet_length"],
        usage: "OCTET_LENGTH(text)",
        about: "The number of bytes in UTF-8.",
        body: Body::Stock("octet_length"),
    },
    Declaration {
        names: &["bit_length"],
        usage: "BIT_LENGTH(text)",
        about: "The number of bits in UTF-8.",
        body: Body::Stock("bit_length"),
    },
    Declaration {
        names: &["upper", "ucase"],
        usage: "UPPER(text)",
        about: "The text in upper case.",
        body: Body::Stock("upper"),
    },
    Declaration {
        names: &["lower", "lcase"],
        usage: "LOWER(text)",
        about: "The text in lower case.",
        body: Body::Stock("lower"),
    },
    Declaration {
        names: &["trim"],
        usage: "TRIM([[BOTH | LEADING | TRAILING] [characters] FROM] text)",
        about: "The text without spaces, or any of the characters, at its ends.",
        body: Body::Syntax,
    },
    Declaration {
        names: &["btrim"],
        usage: "BTRIM(text[, characters])",
        about: "The text without spaces, or any of the characters, at both ends.",
        body: Body::Stock("btrim"),
    },
    Declaration {
        names: &["ltrim"],
        usage: "LTRIM(text[, characters])",
        about: "The text without spaces, or any of the characters, at its start.",
        body: Body::Stock("ltrim"),
    },
    Declaration {
        names: &["rtrim"],
        usage: "RTRIM(text[, characters])",
        about: "The text without spaces, or any of the characters, at its end.",
        body: Body::Stock("rtrim"),
    },
    Declaration {
        names: &["startswith", "starts_with"],
        usage: "STARTSWITH(text, start)",
        about: "Whether the text starts so.",
        body: Body::Stock("starts_with"),
    },
    Declaration {
        names: &["endswith", "ends_with"],
        usage: "ENDSWITH(text, end)",
        about: "Whether the text ends so.",
        body: Body::Stock("ends_with"),
    },
    Declaration {
        names: &["contains"],
        usage: "CONTAINS(text, part)",
        about: "Whether the text holds the part.",
        body: Body::Stock("contains"),
    },
    Declaration {
        names: &["substring_index"],
        usage: "SUBSTRING_INDEX(text, separator, n)",
        about: "What comes before the nth separator, or after the nth from the end if n is negative.",
        body: Body::Stock("substring_index"),
    },
    Declaration {
        names: &["split_part"],
        usage: "SPLIT_PART(text, separator, n)",
        about: "The nth part from 1, or from the end if n is negative; empty if there is none.",
        body: Body::Stock("split_part"),
    },
    Declaration {
        names: &["translate"],
        usage: "TRANSLATE(text, from, to)",
        about: "Replaces each character of `from` by the one at its position in `to`, or drops it.",
        body: Body::Stock("translate"),
    },
    Declaration {
        names: &["find_in_set"],
        usage: "FIND_IN_SET(text, list)",
        about: "The position of the text in a list that commas separate, or 0.",
        body: Body::Stock("find_in_set"),
    },
    Declaration {
        names: &["levenshtein"],
        usage: "LEVENSHTEIN(text, other)",
        about: "The fewest changes of one character that turn one text into the other.",
        body: Body::Stock("levenshtein"),
    },
    Declaration {
        names: &["format_string", "printf", "format_number"],
        usage: "FORMAT_STRING(format, value, ...)",
        about: "Build the text with CONCAT, LPAD and CAST.",
        body: Body::Refused,
    },
    Declaration {
        names: &["from_json", "json_tuple"],
        usage: "FROM_JSON(json, schema)",
        about: "Read each field with JSON_VALUE or GET_JSON_OBJECT.",
        body: Body::Refused,
    },
    Declaration {
        names: &["to_json"],
        usage: "TO_JSON(value)",
        about: "Use JSON_STRING, which sorts keys and keeps null fields.",
        body: Body::Refused,
    },
];
