//! Writes Avro's binary encoding, and spells schemas.

use serde_json::{Value, json};

pub(crate) struct Encoder(pub Vec<u8>);

impl Encoder {
    pub(crate) fn long(&mut self, value: impl Into<i64>) {
        let value = value.into();
        let mut zigzag = (value << 1 ^ value >> 63) as u64;
        while zigzag >= 0x80 {
            self.0.push(zigzag as u8 | 0x80);
            zigzag >>= 7;
        }
        self.0.push(zigzag as u8);
    }

    pub(crate) fn count(&mut self, value: u64) {
        self.long(value as i64);
    }

    pub(crate) fn bytes(&mut self, value: impl AsRef<[u8]>) {
        self.count(value.as_ref().len() as u64);
        self.0.extend_from_slice(value.as_ref());
    }

    pub(crate) fn strings(&mut self, values: &Vec<String>) {
        self.array(values, Self::bytes);
    }

    /// A value of a [`nullable`] type.
    pub(crate) fn optional<T>(&mut self, value: Option<T>, write: impl FnOnce(&mut Self, T)) {
        self.long(value.is_some());
        if let Some(value) = value {
            write(self, value);
        }
    }

    pub(crate) fn array<I>(&mut self, items: I, mut write: impl FnMut(&mut Self, I::Item))
    where
        I: IntoIterator<IntoIter: ExactSizeIterator>,
    {
        let items = items.into_iter();
        if items.len() > 0 {
            self.count(items.len() as u64);
            items.for_each(|item| write(self, item));
        }
        self.count(0);
    }
}

/// Java takes the first branch of any union for null.
pub(crate) fn nullable(value: impl Into<Value>) -> Value {
    json!(["null", value.into()])
}

pub(crate) fn record<const N: usize>(name: &str, fields: [(&str, Value); N]) -> Value {
    let fields = fields.map(|(name, shape)| match shape {
        Value::Array(_) => json!({"name": name, "type": shape, "default": null}),
        _ => json!({"name": name, "type": shape}),
    });
    json!({"type": "record", "name": name, "fields": fields.as_slice()})
}
