//! Paimon's SQL types.

use std::fmt;

/// The type of a column or of a part of one.
///
/// `Display` and `FromStr` use Paimon's SQL spelling, such as `MAP<STRING, INT> NOT NULL`.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct DataType {
    /// The type without its nullability.
    pub kind: TypeKind,
    /// Whether it holds nulls.
    pub nullable: bool,
}

/// A [`DataType`] without its nullability.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum TypeKind {
    /// `BOOLEAN`
    Boolean,
    /// `TINYINT`
    TinyInt,
    /// `SMALLINT`
    SmallInt,
    /// `INT`
    Int,
    /// `BIGINT`
    BigInt,
    /// `FLOAT`
    Float,
    /// `DOUBLE`
    Double,
    /// `DECIMAL(precision, scale)`
    Decimal(u8, u8),
    /// `CHAR(length)`
    Char(u32),
    /// `VARCHAR(length)`; see also [`TypeKind::STRING`].
    VarChar(u32),
    /// `BINARY(length)`
    Binary(u32),
    /// `VARBINARY(length)`; see also [`TypeKind::BYTES`].
    VarBinary(u32),
    /// `DATE`
    Date,
    /// `TIME(precision)`, stored in milliseconds at any precision.
    Time(u8),
    /// `TIMESTAMP(precision)`
    Timestamp(u8),
    /// `TIMESTAMP(precision) WITH LOCAL TIME ZONE`
    TimestampLtz(u8),
    /// `ARRAY<element>`
    Array(Box<DataType>),
    /// `MULTISET<element>`
    Multiset(Box<DataType>),
    /// `MAP<key, value>`
    Map(Box<DataType>, Box<DataType>),
    /// `ROW<name type, ...>`
    Row(Vec<Field>),
    /// `BLOB`, read as bytes. Tables with this type and the next three cannot be written.
    Blob,
    /// `VARIANT`, read as JSON text.
    Variant,
    /// `VECTOR<element, length>`, read as an array.
    Vector(Box<DataType>, u32),
    /// A type whose values cannot be read, such as `GEOMETRY`, as the schema spells it.
    Opaque(String),
}

/// A column, or a field of a `ROW`.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Field {
    /// Identifies the field across renames. The catalog assigns it.
    pub id: i32,
    /// The name, with its case preserved.
    pub name: String,
    /// The type.
    pub data_type: DataType,
    /// The comment.
    pub description: Option<String>,
    /// Text of the value that replaces nulls when rows are written.
    pub default_value: Option<String>,
}

pub(crate) const MAX_LENGTH: u32 = i32::MAX as u32;

impl TypeKind {
    /// `STRING`, the longest `VARCHAR`.
    pub const STRING: Self = Self::VarChar(MAX_LENGTH);
    /// `BYTES`, the longest `VARBINARY`.
    pub const BYTES: Self = Self::VarBinary(MAX_LENGTH);

    pub(crate) fn is_nested(&self) -> bool {
        use TypeKind::{Array, Map, Multiset, Row, Vector};
        matches!(self, Array(_) | Multiset(_) | Map(..) | Row(_) | Vector(..))
    }

    /// This type, or the first inside it, for which `test` holds.
    pub(crate) fn find(&self, test: &impl Fn(&Self) -> bool) -> Option<&Self> {
        match self {
            _ if test(self) => Some(self),
            Self::Array(element) | Self::Multiset(element) | Self::Vector(element, _) => {
                element.kind.find(test)
            }
            Self::Map(key, value) => key.kind.find(test).or_else(|| value.kind.find(test)),
            Self::Row(fields) => fields.iter().find_map(|field| field.kind().find(test)),
            _ => None,
        }
    }

    pub(crate) fn is_read_only(&self) -> bool {
        matches!(self, Self::Blob | Self::Variant | Self::Vector(..) | Self::Opaque(_))
    }

    pub(crate) fn is_text(&self) -> bool {
        matches!(self, Self::Char(_) | Self::VarChar(_) | Self::Variant)
    }

    pub(crate) fn is_binary(&self) -> bool {
        matches!(self, Self::Binary(_) | Self::VarBinary(_) | Self::Blob)
    }

    pub(crate) fn is_integer(&self) -> bool {
        matches!(self, Self::TinyInt | Self::SmallInt | Self::Int | Self::BigInt)
    }

    pub(crate) fn is_float(&self) -> bool {
        matches!(self, Self::Float | Self::Double)
    }

    pub(crate) fn is_numeric(&self) -> bool {
        self.is_integer() || self.is_float() || matches!(self, Self::Decimal(..))
    }

    /// The precision of either kind of timestamp.
    pub(crate) fn timestamp_precision(&self) -> Option<u8> {
        match self {
            Self::Timestamp(precision) | Self::TimestampLtz(precision) => Some(*precision),
            _ => None,
        }
    }
}

impl DataType {
    /// A nullable type.
    pub fn new(kind: TypeKind) -> Self {
        Self { kind, nullable: true }
    }

    /// The same type with the given nullability.
    #[must_use]
    pub fn with_nullable(self, nullable: bool) -> Self {
        Self { nullable, ..self }
    }

    /// Calls `visit` on every `ROW` field inside this type, parents first.
    pub(crate) fn visit_fields(&mut self, visit: &mut impl FnMut(&mut Field)) {
        match &mut self.kind {
            TypeKind::Array(element) | TypeKind::Multiset(element) => element.visit_fields(visit),
            TypeKind::Map(key, value) => {
                key.visit_fields(visit);
                value.visit_fields(visit);
            }
            TypeKind::Row(fields) => {
                for field in fields {
                    visit(field);
                    field.data_type.visit_fields(visit);
                }
            }
            _ => {}
        }
    }
}

impl Field {
    /// A field with no comment and no default.
    pub fn new(name: impl Into<String>, data_type: DataType) -> Self {
        Self { id: 0, name: name.into(), data_type, description: None, default_value: None }
    }

    pub(crate) fn kind(&self) -> &TypeKind {
        &self.data_type.kind
    }
}

impl fmt::Display for DataType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", self.kind, if self.nullable { "" } else { " NOT NULL" })
    }
}

impl fmt::Display for TypeKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Boolean => f.write_str("BOOLEAN"),
            Self::TinyInt => f.write_str("TINYINT"),
            Self::SmallInt => f.write_str("SMALLINT"),
            Self::Int => f.write_str("INT"),
            Self::BigInt => f.write_str("BIGINT"),
            Self::Float => f.write_str("FLOAT"),
            Self::Double => f.write_str("DOUBLE"),
            Self::Decimal(precision, scale) => write!(f, "DECIMAL({precision}, {scale})"),
            Self::Char(length) => write!(f, "CHAR({length})"),
            Self::VarChar(MAX_LENGTH) => f.write_str("STRING"),
            Self::VarChar(length) => write!(f, "VARCHAR({length})"),
            Self::Binary(length) => write!(f, "BINARY({length})"),
            Self::VarBinary(MAX_LENGTH) => f.write_str("BYTES"),
            Self::VarBinary(length) => write!(f, "VARBINARY({length})"),
            Self::Date => f.write_str("DATE"),
            Self::Time(precision) => write!(f, "TIME({precision})"),
            Self::Timestamp(precision) => write!(f, "TIMESTAMP({precision})"),
            Self::TimestampLtz(precision) => {
                write!(f, "TIMESTAMP({precision}) WITH LOCAL TIME ZONE")
            }
            Self::Blob => f.write_str("BLOB"),
            Self::Variant => f.write_str("VARIANT"),
            Self::Vector(element, length) => write!(f, "VECTOR<{element}, {length}>"),
            Self::Opaque(spelling) => f.write_str(spelling),
            Self::Array(element) => write!(f, "ARRAY<{element}>"),
            Self::Multiset(element) => write!(f, "MULTISET<{element}>"),
            Self::Map(key, value) => write!(f, "MAP<{key}, {value}>"),
            Self::Row(fields) => {
                let spell = |f: &Field| format!("`{}` {}", f.name.replace('`', "``"), f.data_type);
                write!(f, "ROW<{}>", fields.iter().map(spell).collect::<Vec<_>>().join(", "))
            }
        }
    }
}
