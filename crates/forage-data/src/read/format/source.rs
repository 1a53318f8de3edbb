//! A file's bytes, decompressed and decoded.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
use encoding_rs::Encoding;
use encoding_rs_io::DecodeReaderBytesBuilder;
use tempfile::TempDir;

const CHUNK_BYTES: usize = 1 << 16;

/// A file that can be read more than once. It is open only while it is read, since a folder may have thousands.
#[derive(Clone)]
pub(crate) struct Source {
    path: PathBuf,
    /// The temporary folder that the file is in, which is deleted with the last of its sources.
    scratch: Option<Arc<TempDir>>,
}

impl Source {
    /// A file or a folder. Standard input or a pipe is copied to a temporary file.
    pub fn open(path: &Path) -> io::Result<Self> {
        if path == "-" {
            Self::temporary(|file| io::copy(&mut io::stdin(), file).map(drop))
        } else if path.metadata().map(|about| about.is_file() || about.is_dir())? {
            Ok(Self { path: path.to_owned(), scratch: None })
        } else {
            Self::temporary(|file| io::copy(&mut File::open(path)?, file).map(drop))
        }
    }

    /// A new, empty folder that lasts as long as any source within it.
    pub fn temporary_folder() -> io::Result<Self> {
        let folder = TempDir::new()?;
        Ok(Self { path: folder.path().to_owned(), scratch: Some(Arc::new(folder)) })
    }

    pub fn temporary(fill: impl FnOnce(&mut File) -> io::Result<()>) -> io::Result<Self> {
        let source = Self::temporary_folder()?.join("table".as_ref());
        fill(&mut File::create(&source.path)?).map(|()| source)
    }

    /// A file within this folder.
    pub fn join(&self, name: &Path) -> Self {
        Self { path: self.path.join(name), scratch: self.scratch.clone() }
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn file(&self) -> io::Result<File> {
        File::open(&self.path)
    }

    /// This file, or a decompressed copy, for the formats that are not read from start to end.
    pub fn uncompressed(self) -> io::Result<Self> {
        let mut start = Vec::new();
        self.file()?.take(4).read_to_end(&mut start)?;
        if self.head()?.starts_with(&start) {
            return Ok(self);
        }
        Self::temporary(|file| io::copy(&mut self.bytes()?, file).map(drop))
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
