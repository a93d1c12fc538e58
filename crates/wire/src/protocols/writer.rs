//! Bits out, most significant first.

#[derive(Default)]
pub struct Writer {
    pub bytes: Vec<u8>,
    /// In bits. Moving it back lets later bits be merged with those already there.
    pub at: usize,
}

impl Writer {
    /// Writes the low `len` bits of `value`, at most 64.
    pub fn bits(&mut self, value: u64, mut len: u32) {
        self.reserve(len as usize);
        while len > 0 {
            let room = 8 - (self.at % 8) as u32;
            let taken = room.min(len);
            len -= taken;
            self.bytes[self.at / 8] |= ((value >> len) as u8 & (0xff >> (8 - taken))) << (room - taken);
            self.at += taken as usize;
        }
    }

    pub fn flag(&mut self, value: bool) {
        self.bits(value.into(), 1);
    }

    pub fn octets(&mut self, bytes: &[u8]) {
        self.leading_bits(bytes, bytes.len() * 8);
    }

    /// Writes the first `len` bits of `bytes`.
    pub fn leading_bits(&mut self, bytes: &[u8], len: usize) {
        let (whole, rest) = bytes.split_at(len / 8);
        if self.at == self.bytes.len() * 8 {
            self.bytes.extend_from_slice(whole);
            self.at += whole.len() * 8;
        } else {
            whole.iter().for_each(|&byte| self.bits(byte.into(), 8));
        }
        if let Some(&last) = rest.first() {
            self.bits(u64::from(last) >> (8 - len % 8), (len % 8) as u32);
        }
    }

    pub fn skip(&mut self, len: usize) {
        self.reserve(len);
        self.at += len;
    }

    pub fn align(&mut self) {
        self.at = self.at.next_multiple_of(8);
    }

    /// Fills in bits that were skipped at `at`.
    pub fn patch(&mut self, at: usize, value: u64, len: u32) {
        let end = std::mem::replace(&mut self.at, at);
        self.bits(value, len);
        self.at = end;
    }

    fn reserve(&mut self, len: usize) {
        let size = (self.at + len).div_ceil(8);
        if size > self.bytes.len() {
            self.bytes.resize(size, 0);
        }
    }
}
