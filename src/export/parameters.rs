//! The description of a task's data, which the Paje file and tasks.rec both give.

use serde::{Deserialize, Serialize};

/// starpu_fxt_tool shows no more than these.
const MAX_PARAMETERS: usize = 8;

#[derive(Default, Serialize, Deserialize)]
pub struct Parameters {
    text: Vec<u8>,
    count: usize,
}

impl Parameters {
    pub fn clear(&mut self) {
        self.text.clear();
        self.count = 0;
    }

    /// `space` stands between the descriptions, and for the white space in them.
    #[inline]
    pub fn add(&mut self, description: &[u8], space: u8) {
        if self.count < MAX_PARAMETERS {
            self.text.extend((self.count > 0).then_some(space));
            self.text.extend(
                description
                    .iter()
                    .map(|&byte| if byte.is_ascii_whitespace() { space } else { byte }),
            );
            self.count += 1;
        }
    }

    pub fn text(&self) -> &[u8] {
        if self.count == 0 { b"nodata" } else { &self.text }
    }
}
