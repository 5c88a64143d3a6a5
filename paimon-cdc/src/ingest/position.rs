//! How much of the input has been applied.

use std::io::{self, Write};

use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Position {
    /// Of UTF-8 text.
    pub bytes: u64,
    /// The line breaks among them.
    pub lines: u64,
    /// Of all of them, to notice a file that was edited or replaced.
    crc32: u32,
}

impl Position {
    pub(super) fn pass(&mut self, text: &[u8]) {
        let mut checksum = crc32fast::Hasher::new_with_initial(self.crc32);
        checksum.update(text);
        self.crc32 = checksum.finalize();
        self.bytes += text.len() as u64;
        self.lines += memchr::memchr_iter(b'\n', text).count() as u64;
    }
}

impl Write for Position {
    fn write(&mut self, text: &[u8]) -> io::Result<usize> {
        self.pass(text);
        Ok(text.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
