//! A statement as the log has it.

use anyhow::Result;

use super::bytes::Bytes;
use super::rows::inflated;
use super::sql::Mode;

pub(super) struct Query {
    /// The session's default one.
    pub database: String,
    /// In the character set of the collation.
    pub text: Vec<u8>,
    pub collation: Option<u16>,
    pub mode: Mode,
}

impl Query {
    /// `skipped` is the size of what `LOAD DATA` adds to the fixed part.
    pub(super) fn new(mut data: Bytes<'_>, skipped: usize, is_compressed: bool) -> Result<Self> {
        data.take(8)?;
        let (name_size, _error, settings_size) = (data.byte()?, data.number(2)?, data.number(2)?);
        data.take(skipped)?;
        let mut settings = Bytes(data.take(settings_size as usize)?);
        let (mut mode, mut collation) = (Mode::default(), None);
        // The two that matter come before any of another size.
        while let Ok(key) = settings.byte() {
            match key {
                0 | 3 => _ = settings.take(4)?,
                1 => mode = Mode(settings.number(8)?),
                6 => _ = settings.counted(1)?,
                4 => {
                    collation = Some(settings.number(2)? as u16);
                    break;
                }
                _ => break,
            }
        }
        let database = String::from_utf8_lossy(data.take(name_size.into())?).into();
        data.byte()?;
        let text = if is_compressed { inflated(data)? } else { data.0.into() };
        Ok(Self { database, text, collation, mode })
    }
}
