//! The output folder of a Streaming job: its format and its codec.

use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use crate::codec::Codec;
use crate::store::{SUCCESS, Stores};
use crate::{Destination, Error, Result};

use super::options::Options;
use super::paths::FileSystem;
use super::settings::Settings;
use super::steps::{library_class, unsupported_class};

pub struct OutputFolder {
    pub path: PathBuf,
    pub destination: Destination,
    /// `NullOutputFormat`: the job is run for what its commands do.
    pub is_discarded: bool,
    wants_marker: bool,
}

impl OutputFolder {
    pub fn new(
        options: &Options,
        settings: &Settings,
        file_system: &FileSystem,
        overwrite: bool,
    ) -> Result<Self> {
        const LEGS: &str = "mapred.outputformat.numOfTrailingLegs";
        let path = options.get("output").unwrap_or_default();
        let path = file_system.locate(path.as_bytes())?;
        let folder = Destination::folder(&path)
            .old_part_names()
            .codec(codec(settings)?);
        let folder = if overwrite {
            folder.overwrite()
        } else {
            folder
        };
        let class = options.get("outputformat");
        let (destination, is_discarded) = match class.map(|class| (class, library_class(class))) {
            None | Some((_, Some("TextOutputFormat"))) if !options.has("lazyOutput") => {
                (folder, false)
            }
            Some((_, Some("MultipleTextOutputFormat"))) if settings.count(LEGS, 0)? > Some(0) => {
                let error = Error::usage(format!("{LEGS} is not supported"));
                return Err(error.with_hint("`kway run --named` lets a command name its files"));
            }
            None | Some((_, Some("TextOutputFormat" | "MultipleTextOutputFormat"))) => {
                (folder.lazy_parts(), false)
            }
            Some((_, Some("NullOutputFormat"))) => (folder.lazy_parts(), true),
            Some((class, _)) => {
                let hint =
                    "it writes TextOutputFormat; `kway run --named` lets a command name its files";
                return Err(unsupported_class("-outputformat", class, hint));
            }
        };
        let wants_marker = settings.flag("mapreduce.fileoutputcommitter.marksuccessfuljobs", true);
        Ok(Self {
            path,
            destination,
            is_discarded,
            wants_marker,
        })
    }

    /// Follows the commit.
    pub fn finish(&self) -> Result<()> {
        if self.wants_marker {
            return Ok(());
        }
        let marker = self.path.join(SUCCESS);
        let removed = Stores::default().of(&marker)?.remove(&marker);
        removed.map_err(|cause| Error::io("remove", &marker, cause))
    }
}

fn codec(settings: &Settings) -> Result<Codec> {
    const KEY: &str = "mapreduce.output.fileoutputformat.compress.codec";
    if !settings.flag("mapreduce.output.fileoutputformat.compress", false) {
        return Ok(Codec::NONE);
    }
    let Some(class) = settings.name(KEY) else {
        return Ok(Codec::DEFLATE);
    };
    let lzo_class = class
        .to_str()
        .and_then(|class| class.strip_prefix("com.hadoop.compression.lzo."));
    let name = library_class(class).or(lzo_class);
    let Some(codec) = name.and_then(|name| Codec::of_hadoop_class(name.as_bytes())) else {
        let hint =
            "it has Hadoop's Default, Gzip, BZip2, ZStandard, Lz4, Snappy, Lzo and Lzop codecs";
        return Err(unsupported_class(KEY, class, hint));
    };
    if codec != Codec::ZSTD {
        return Ok(codec);
    }
    let level = settings.integer("io.compression.codec.zstd.level", -100..=22)?;
    level.map_or(Ok(codec), |level| codec.with_level(level as i32))
}
