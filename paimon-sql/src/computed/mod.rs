//! Computed columns and watermarks. Flink keeps their definitions among a table's options.

mod alter;
mod plan;

use paimon_core::{DataType, Field, Schema, TypeKind};

use super::Options;
use super::show::{quoted, text};

const WATERMARK: &str = "schema.watermark.0.";
const ROWTIME: &str = "rowtime";
const STRATEGY: &str = "strategy.expr";
const STRATEGY_TYPE: &str = "strategy.data-type";
const EXPRESSION: &str = "expr";
const TYPE: &str = "data-type";
const COMMENT: &str = "comment";

/// A table's columns in their order, stored or not, and its watermark.
#[derive(Clone)]
pub(crate) struct Outline {
    pub columns: Vec<Column>,
    pub watermark: Watermark,
}

#[derive(Clone)]
pub(crate) struct Column {
    pub name: String,
    /// By what follows `schema.N.` in the option's key. A stored column has none.
    parts: Options,
}

/// By what follows [`WATERMARK`] in the option's key. The default is no watermark.
#[derive(Clone, Default)]
pub(crate) struct Watermark(Options);

impl Column {
    pub(crate) fn computed(name: String, expression: String, comment: Option<String>) -> Self {
        let mut parts = Options::from([(EXPRESSION.to_owned(), expression)]);
        parts.extend(comment.map(|comment| (COMMENT.to_owned(), comment)));
        Self { name, parts }
    }

    fn stored(name: &str) -> Self {
        Self { name: name.to_owned(), parts: Options::new() }
    }

    pub(crate) fn is_stored(&self) -> bool {
        self.parts.is_empty()
    }

    fn expression(&self) -> Option<&str> {
        self.parts.get(EXPRESSION).map(String::as_str)
    }

    fn data_type(&self) -> DataType {
        let recorded = self.parts.get(TYPE).and_then(|text| text.parse().ok());
        recorded.unwrap_or(DataType::new(TypeKind::STRING))
    }
}

impl Watermark {
    pub(crate) fn new(column: String, expression: String) -> Self {
        Self([(ROWTIME.to_owned(), column), (STRATEGY.to_owned(), expression)].into())
    }

    /// The column and the expression.
    pub(crate) fn definition(&self) -> Option<(&str, &str)> {
        Some((self.0.get(ROWTIME)?, self.0.get(STRATEGY)?))
    }
}

impl Outline {
    pub(crate) fn of(schema: &Schema) -> Self {
        let under = |prefix: &str| -> Options {
            let entries = schema.options.iter();
            entries
                .filter_map(|(key, value)| Some((key.strip_prefix(prefix)?.into(), value.clone())))
                .collect()
        };
        let position =
            |key: &String| key.strip_prefix("schema.")?.strip_suffix(".name")?.parse().ok();
        let mut positions: Vec<usize> = schema.options.keys().filter_map(position).collect();
        positions.sort_unstable();
        let mut columns = Vec::from_iter(schema.fields.iter().map(|f| Column::stored(&f.name)));
        for position in positions {
            let mut parts = under(&format!("schema.{position}."));
            // Early releases listed the stored columns too.
            if let Some(name) = parts.remove("name")
                && (parts.contains_key(EXPRESSION) || parts.contains_key("metadata"))
            {
                columns.insert(position.min(columns.len()), Column { name, parts });
            }
        }
        Self { columns, watermark: Watermark(under(WATERMARK)) }
    }

    /// The options that hold it.
    pub(crate) fn options(&self) -> Options {
        let mut options = Options::new();
        for (position, column) in self.columns.iter().enumerate().filter(|(_, c)| !c.is_stored()) {
            options.insert(format!("schema.{position}.name"), column.name.clone());
            for (part, value) in &column.parts {
                options.insert(format!("schema.{position}.{part}"), value.clone());
            }
        }
        for (part, value) in &self.watermark.0 {
            options.insert(format!("{WATERMARK}{part}"), value.clone());
        }
        options
    }

    /// Takes the place of the outline that `schema` has.
    pub(crate) fn store(&self, schema: &mut Schema) {
        schema.options.retain(|key, _| !is_of_outline(key));
        schema.options.extend(self.options());
    }

    /// The elements of `CREATE TABLE`, given those of the stored columns.
    pub(crate) fn elements(&self, stored: Vec<String>) -> Vec<String> {
        let mut stored = stored.into_iter();
        let element = |column: &Column| {
            if column.is_stored() {
                return stored.next();
            }
            let comment = column.parts.get(COMMENT).map(|it| format!(" COMMENT {}", text(it)));
            let (name, expression) = (quoted(&column.name), column.expression()?);
            Some(format!("{name} AS {expression}{}", comment.unwrap_or_default()))
        };
        let watermark = self.watermark.definition().map(|(column, expression)| {
            format!("WATERMARK FOR {} AS {expression}", quoted(column))
        });
        self.columns.iter().filter_map(element).chain(watermark).collect()
    }
}

pub(crate) fn is_of_outline(key: &str) -> bool {
    let rest = key.strip_prefix("schema.").and_then(|rest| rest.split_once('.'));
    rest.is_some_and(|(part, _)| part == "watermark" || part.parse::<usize>().is_ok())
}

/// With the computed columns among its fields, and their expressions in place of a default.
pub(crate) fn described(schema: &Schema) -> Schema {
    let mut stored = schema.fields.iter();
    let field = |column: Column| {
        if column.is_stored() {
            return stored.next().cloned();
        }
        let mut field = Field::new(&column.name, column.data_type());
        field.default_value = Some(format!("AS {}", column.expression()?));
        field.description = column.parts.get(COMMENT).cloned();
        Some(field)
    };
    let mut described = schema.clone();
    described.fields = Outline::of(schema).columns.into_iter().filter_map(field).collect();
    described
}
