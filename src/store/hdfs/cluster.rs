//! The client of one NameNode or name service, which all jobs of the process share.

use std::collections::BTreeMap;
use std::io;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use hdfs_native::client::FileStatus;
use hdfs_native::{Client, ClientBuilder};
use twox_hash::XxHash3_128;

use super::failure::explain;
use super::settings::Settings;
use crate::cancel::lock;
use crate::error::printable;
use crate::store::remote::runtime;
use crate::store::{FileKind, Identity, Status};

pub(super) struct Cluster {
    pub(super) client: Client,
    /// A name service, or `HOST:PORT`.
    pub(super) authority: String,
    /// What messages call it.
    name: String,
    call_limit: Duration,
    write_limit: Duration,
    pub(super) silence_limit: Duration,
}

impl Cluster {
    /// The cluster that a URL's `authority` names. It connects at its first call.
    pub(super) fn at(authority: &str) -> io::Result<Arc<Self>> {
        static KNOWN: Mutex<BTreeMap<String, Arc<Cluster>>> = Mutex::new(BTreeMap::new());
        let mut known = lock(&KNOWN);
        if let Some(cluster) = known.get(authority) {
            return Ok(Arc::clone(cluster));
        }
        let cluster = Arc::new(Self::new(authority)?);
        known.insert(authority.into(), Arc::clone(&cluster));
        Ok(cluster)
    }

    fn new(authority: &str) -> io::Result<Self> {
        let settings = Settings::load()?;
        let authority = settings.complete(authority)?;
        let name = format!("the NameNode at {}", printable(authority.as_bytes()));
        let client = ClientBuilder::new()
            .with_url(format!("hdfs://{authority}"))
            .with_config(settings.overrides(&authority))
            .with_io_runtime(runtime()?.handle().clone())
            .build()
            .map_err(|error| explain(error, &name))?;
        Ok(Self {
            client,
            name,
            call_limit: settings.call_limit(&authority),
            write_limit: settings.write_limit(&authority),
            silence_limit: settings.silence_limit(),
            authority,
        })
    }

    /// Awaits the NameNode's answer, for a limited time.
    pub(super) async fn call<T>(
        &self,
        call: impl Future<Output = hdfs_native::Result<T>>,
    ) -> io::Result<T> {
        within(self.call_limit, &self.name, call).await
    }

    /// Awaits a step of a file's writer, for a limited time.
    pub(super) async fn send<T>(
        &self,
        step: impl Future<Output = hdfs_native::Result<T>>,
    ) -> io::Result<T> {
        within(self.write_limit, "a DataNode or the NameNode", step).await
    }

    pub(super) async fn examine(&self, path: &str) -> io::Result<FileStatus> {
        self.call(self.client.get_file_info(path)).await
    }

    /// The client does not pass on a file's id, so its path stands in.
    pub(super) fn status_of(&self, file: &FileStatus) -> Status {
        let hash = |text: &str| XxHash3_128::oneshot(text.as_bytes()) as u64;
        let modified = (file.modification_time as i64).saturating_mul(1_000_000);
        Status {
            kind: match file.isdir {
                true => FileKind::Folder,
                false => FileKind::File,
            },
            identity: Identity {
                device: hash(&self.authority),
                inode: hash(&file.path),
                len: file.length as u64,
                modified,
                changed: modified,
            },
        }
    }
}

async fn within<T>(
    limit: Duration,
    peer: &str,
    work: impl Future<Output = hdfs_native::Result<T>>,
) -> io::Result<T> {
    match tokio::time::timeout(limit, work).await {
        Ok(result) => result.map_err(|error| explain(error, peer)),
        Err(_) => Err(io::Error::new(
            io::ErrorKind::TimedOut,
            format!("{peer} did not answer within {limit:?}"),
        )),
    }
}
