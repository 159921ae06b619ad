//! Keeps the start and the end of a stream, and counts the rest.

pub struct Capture {
    half: usize,
    head: Vec<u8>,
    tail: Vec<u8>,
    pub total: u64,
}

impl Capture {
    pub fn keeping(bytes: u64) -> Self {
        Self { half: bytes as usize / 2, head: Vec::new(), tail: Vec::new(), total: 0 }
    }

    pub fn push(&mut self, data: &[u8]) {
        self.total += data.len() as u64;
        let (head, tail) = data.split_at(data.len().min(self.half - self.head.len()));
        self.head.extend_from_slice(head);
        self.tail.extend_from_slice(tail);
        // Trimming only at twice the size keeps the cost per byte constant.
        if self.tail.len() > 2 * self.half {
            self.trim();
        }
    }

    pub fn into_bytes(mut self) -> Vec<u8> {
        self.trim();
        let left_out = self.total - (self.head.len() + self.tail.len()) as u64;
        if left_out > 0 {
            self.head.extend(format!("\n[reprove: {left_out} bytes left out]\n").bytes());
        }
        self.head.append(&mut self.tail);
        self.head
    }

    fn trim(&mut self) {
        self.tail.drain(..self.tail.len().saturating_sub(self.half));
    }
}

#[cfg(test)]
mod tests {
    use super::Capture;

    fn kept(bytes: u64, pieces: &[&str]) -> String {
        let mut capture = Capture::keeping(bytes);
        pieces.iter().for_each(|piece| capture.push(piece.as_bytes()));
        String::from_utf8(capture.into_bytes()).unwrap()
    }

    #[test]
    fn output_that_fits_is_whole() {
        assert_eq!(kept(8, &["abc", "defgh"]), "abcdefgh");
    }

    #[test]
    fn longer_output_keeps_both_ends_and_states_the_cut() {
        assert_eq!(kept(4, &["a", "bcdefgh", "i", "j"]), "ab\n[reprove: 6 bytes left out]\nij");
    }
}
