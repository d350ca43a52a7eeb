//! An output is made as `.NAME.kway-RANDOM` beside its place, and renamed into it.

use std::hash::{BuildHasher, RandomState};
use std::io::{self, ErrorKind};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use hdfs_native::client::FileStatus;

use super::cluster::Cluster;
use super::failure::NO_COLONS;
use crate::cancel::{Cancel, CleanupGuard};
use crate::store::remote::block_on;

/// A job that is ending does not wait longer than this to remove what it staged.
const CLEANUP_LIMIT: Duration = Duration::from_secs(10);

/// The hidden file or folder. Dropping it removes what was not renamed.
pub(super) struct Staging {
    pub(super) cluster: Arc<Cluster>,
    pub(super) hidden: String,
    pub(super) target: String,
    /// What was at `target` when the job began.
    pub(super) old: Option<FileStatus>,
    is_renamed: AtomicBool,
    _cleanup: CleanupGuard,
}

impl Staging {
    /// Picks the name, and makes the folders above it.
    pub(super) fn beside(
        cluster: Arc<Cluster>,
        target: String,
        cancel: &Cancel,
    ) -> io::Result<Self> {
        let Some((parent, name)) = target.rsplit_once('/').filter(|it| !it.1.is_empty()) else {
            return Err(io::Error::other("the root of HDFS cannot be replaced"));
        };
        refuse_colons(&target)?;
        let old = match block_on(cluster.examine(&target)) {
            Err(cause) if cause.kind() == ErrorKind::NotFound => None,
            found => Some(found?),
        };
        if old.is_none() && !parent.is_empty() {
            block_on(cluster.call(cluster.client.mkdirs(parent, 0o777, true)))?;
        }
        // Cut so that the longest legal name still leaves room.
        let name: String = name.chars().take(50).collect();
        let random = RandomState::new().hash_one(std::process::id());
        let hidden = format!("{parent}/.{name}.kway-{random:016x}");
        let abandoned = (Arc::clone(&cluster), hidden.clone());
        Ok(Self {
            _cleanup: cancel.on_abandon(move || discard(&abandoned.0, &abandoned.1)),
            cluster,
            hidden,
            target,
            old,
            is_renamed: false.into(),
        })
    }

    /// The permissions to make it with. What will replace something is private until then.
    pub(super) fn mode(&self, usual: u32) -> u32 {
        match self.old {
            Some(_) => usual & 0o700,
            None => usual,
        }
    }

    /// Gives it the owner, the group and the permissions of what it replaces.
    pub(super) async fn copy_access(&self) -> io::Result<()> {
        let (Some(old), cluster, new) = (&self.old, &*self.cluster, &*self.hidden) else {
            return Ok(());
        };
        let client = &cluster.client;
        // Only the superuser may give a file away, but anyone may keep a group that they are in.
        let _ = (cluster.call(client.set_owner(new, Some(&old.owner), None))).await;
        let regrouped = (cluster.call(client.set_owner(new, None, Some(&old.group)))).await;
        // A cluster that has access control lists turned off refuses the question.
        if let Ok(acl) = cluster.call(client.get_acl_status(&self.target)).await {
            cluster.call(client.remove_acl(new)).await?;
            if !acl.entries.is_empty() {
                (cluster.call(client.modify_acl_entries(new, acl.entries))).await?;
            }
        }
        let mut mode = u32::from(old.permission) & 0o1777;
        if regrouped.is_err() && cluster.examine(new).await?.group != old.group {
            // The members of this other group were among "others".
            mode &= !0o070 | (mode & 0o7) << 3;
        }
        cluster.call(client.set_permission(new, mode)).await
    }

    /// Moves it to its place, over a file or an empty folder if it `replaces` one.
    pub(super) async fn publish(&self, replaces: bool) -> io::Result<()> {
        rename(&self.cluster, &self.hidden, &self.target, replaces).await?;
        self.is_renamed.store(true, Relaxed);
        Ok(())
    }
}

impl Drop for Staging {
    fn drop(&mut self) {
        if !self.is_renamed.load(Relaxed) {
            discard(&self.cluster, &self.hidden);
        }
    }
}

/// There is nobody to tell of a failure: the job has failed already, or is done.
pub(super) fn discard(cluster: &Cluster, path: &str) {
    let delete = || cluster.call(cluster.client.delete(path, true));
    // The first try may meet the broken connection that failed the job.
    let twice = async { delete().await.is_ok() || delete().await.is_ok() };
    let _ = block_on(async { Ok(tokio::time::timeout(CLEANUP_LIMIT, twice).await) });
}

/// A rename whose answer was lost may have been made all the same.
pub(super) async fn rename(
    cluster: &Cluster,
    from: &str,
    to: &str,
    replaces: bool,
) -> io::Result<()> {
    let renamed = cluster
        .call(cluster.client.rename(from, to, replaces))
        .await;
    let is_gone = |cause: io::Error| cause.kind() == ErrorKind::NotFound;
    match renamed {
        Err(cause)
            if cause.kind() != ErrorKind::NotFound
                && cluster.examine(from).await.is_err_and(is_gone) =>
        {
            cluster.examine(to).await.map(drop).or(Err(cause))
        }
        renamed => renamed,
    }
}

pub(super) fn refuse_colons(path: &str) -> io::Result<()> {
    match path.contains(':') {
        true => Err(io::Error::new(ErrorKind::InvalidFilename, NO_COLONS)),
        false => Ok(()),
    }
}

/// Has a signal wait for `step`, so that it finds whatever that makes.
pub(super) fn uninterrupted<T>(
    cancel: &Cancel,
    step: impl Future<Output = io::Result<T>>,
) -> io::Result<T> {
    let outcome = cancel.uninterrupted(|| Ok(block_on(step)));
    outcome.map_err(io::Error::other)?
}
