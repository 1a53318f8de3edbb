//! A file's bytes, decompressed and decoded.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek};
use std::path::Path;

use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
use encoding_rs::Encoding;
use encoding_rs_io::DecodeReaderBytesBuilder;

const CHUNK_BYTES: usize = 1 << 16;

/// A file that can be read more than once, one reader at a time.
pub(super) struct Source(File);

impl Source {
    /// Standard input or a pipe is copied to a temporary file.
    pub fn open(path: &Path) -> io::Result<Self> {
        let mut stream: Box<dyn Read> = if path == "-" {
            Box::new(io::stdin())
        } else if path.metadata()?.is_file() {
            return File::open(path).map(Self);
        } else {
            Box::new(File::open(path)?)
        };
        let mut copy = tempfile::tempfile()?;
        io::copy(&mut stream, &mut copy)?;
        Ok(Self(copy))
    }

    pub fn file(&self) -> io::Result<File> {
        let mut file = self.0.try_clone()?;
        file.rewind()?;
        Ok(file)
    }

    fn bytes(&self) -> io::Result<Box<dyn Read>> {
        let mut file = BufReader::with_capacity(CHUNK_BYTES, self.file()?);
        Ok(match file.fill_buf()? {
            [0x1f, 0x8b, ..] => Box::new(flate2::bufread::MultiGzDecoder::new(file)),
            [0x28, 0xb5, 0x2f, 0xfd, ..] | [0x50, 0x2a, 0x4d, 0x18, ..] => Box::new(zstd::Decoder::with_buffer(file)?),
            _ => Box::new(file),
        })
    }

    /// The first bytes after decompression, which tell the format.
    pub fn head(&self) -> io::Result<Vec<u8>> {
        let mut head = Vec::new();
        self.bytes()?.take(1024).read_to_end(&mut head)?;
        Ok(head)
    }

    pub fn encoding(&self) -> io::Result<&'static Encoding> {
        if let Some((encoding, _)) = Encoding::for_bom(&self.head()?) {
            return Ok(encoding);
        }
        let mut detector = EncodingDetector::new(Iso2022JpDetection::Deny);
        let mut bytes = BufReader::with_capacity(CHUNK_BYTES, self.bytes()?);
        // The detector skims ASCII but is slow on the rest, of which two chunks are plenty.
        let mut telling_chunks = 0;
        while telling_chunks < 2 {
            let chunk = bytes.fill_buf()?;
            let length = chunk.len();
            telling_chunks += usize::from(detector.feed(chunk, length == 0));
            if length == 0 {
                break;
            }
            bytes.consume(length);
        }
        // With no hint, a lone `£` is taken for Polish `Ł`. The hint favours Western Europe where the text allows.
        Ok(detector.guess(Some(b"uk"), Utf8Detection::Allow))
    }

    /// The whole text as valid UTF-8, without a byte-order mark.
    pub fn text(&self, encoding: &'static Encoding) -> io::Result<Box<dyn Read>> {
        let mut builder = DecodeReaderBytesBuilder::new();
        builder.encoding(Some(encoding)).bom_override(true).strip_bom(true);
        Ok(Box::new(builder.build_with_buffer(self.bytes()?, vec![0; CHUNK_BYTES])?))
    }
}
