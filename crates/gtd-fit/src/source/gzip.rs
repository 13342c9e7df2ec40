//! gzip as the `gzip` command reads it: any number of members, and then any zero padding.

use std::io::{self, BufRead, BufReader, Read};

use flate2::bufread::GzDecoder;

use super::error::SourceError;

const BUFFER_BYTES: usize = 32 << 10;

/// A decoder whose errors name the format.
pub struct Gzip<R> {
    /// `None` after the last member.
    member: Option<GzDecoder<BufReader<R>>>,
}

/// Consumes zero bytes, and returns whether anything follows them.
fn skip_padding(reader: &mut impl BufRead) -> io::Result<bool> {
    loop {
        let bytes = reader.fill_buf()?;
        let zero_count = bytes.iter().take_while(|&&byte| byte == 0).count();
        if zero_count == 0 {
            return Ok(!bytes.is_empty());
        }
        reader.consume(zero_count);
    }
}

impl<R: Read> Gzip<R> {
    pub fn new(reader: R) -> Self {
        let reader = BufReader::with_capacity(BUFFER_BYTES, reader);
        Self {
            member: Some(GzDecoder::new(reader)),
        }
    }

    fn decompress(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while let Some(member) = &mut self.member {
            let byte_count = member.read(buffer)?;
            if byte_count > 0 || buffer.is_empty() {
                return Ok(byte_count);
            }
            let has_next_member = skip_padding(member.get_mut())?;
            let finished = self.member.take().filter(|_| has_next_member);
            self.member = finished.map(|member| GzDecoder::new(member.into_inner()));
        }
        Ok(0)
    }
}

impl<R: Read> Read for Gzip<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.decompress(buffer).map_err(|error| {
            let cause = SourceError::Damaged {
                format: "gzip",
                detail: error.to_string(),
            };
            io::Error::new(error.kind(), cause)
        })
    }
}
